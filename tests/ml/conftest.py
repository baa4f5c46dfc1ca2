from uuid import uuid4

import pytest


@pytest.fixture
def hadoop_folder(spark, tmp_path):
    """A URL that only Hadoop can open, and the local folder behind it."""
    table = uuid4().hex
    link = f"fs.viewfs.mounttable.{table}.link./models"
    spark.conf.set(link, tmp_path.as_uri())
    yield f"viewfs://{table}/models", tmp_path
    spark.conf.unset(link)
