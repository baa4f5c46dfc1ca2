"""sparktree show: a saved model in any format. It imports no pyspark."""

from sparktree.cli.console import say
from sparktree.cli.parsing import Options
from sparktree.export.text import format_table
from sparktree.export.tree import Tree


def run(options: Options) -> None:
    tree = Tree.load(options.model)
    writers = {
        "text": tree.__str__,
        "rules": lambda: format_table(tree.rules()),
        "json": tree.to_json,
        "sql": lambda: tree.to_sql(
            options.dialect,
            options.table,
            probabilities=options.probabilities,
            leaf=options.leaf,
            prefix=options.prefix,
        ),
        "dot": lambda: tree.to_dot(options.max_leaves),
        "svg": lambda: tree.to_svg(options.max_leaves),
        "html": tree.to_html,
        "pmml": tree.to_pmml,
    }
    say(writers[options.format]().removesuffix("\n"))
