"""sparktree evaluate: a saved model's scores on labelled rows."""

from dataclasses import replace

from sparktree.cli import judging
from sparktree.cli.failures import BelowBar
from sparktree.cli.job import started
from sparktree.cli.parsing import Options


def run(options: Options) -> None:
    with started(options) as job:
        saved = job.load_tree()
        tree = replace(saved, label=replace(saved.label, column=options.label or saved.label.column))
        judging.check_bars(options, is_regression=not tree.classes)
        table = job.spread(job.read(options.data, judging.judged_columns(tree)))
        metrics = judging.judge(job, table, tree, options.data)
        n_read = metrics["rows"] + sum(metrics["left_out"].values())
        job.summary |= {"rows_read": n_read, "left_out": metrics["left_out"], "metrics": metrics}
        job.say(judging.scores_text(metrics))
        if tree.classes:
            job.say("\n" + judging.classes_text(metrics))
        if options.report:
            job.write_side_file(options.report, saved.to_html(metrics))
        if missed := judging.missed_bars(options, metrics):
            raise BelowBar(f"The model is below the bar: {'; '.join(missed)}.")
