"""The template's table is the one that the code makes for itself."""

import os
import subprocess
import uuid

import pytest
from support import aws


@pytest.fixture(scope="module")
def created(tmp_path_factory):
    """The description and TTL setting of a table made by `waypost init-table`."""
    name = f"schema-{uuid.uuid4()}"
    environment = aws.variables() | {"WAYPOST_TABLE": name}
    command = [os.environ["WAYPOST_BIN"], "init-table"]
    subprocess.run(command, env=environment, cwd=tmp_path_factory.mktemp("init-table"), check=True, timeout=60)
    dynamodb = aws.client("dynamodb")
    return dynamodb.describe_table(TableName=name)["Table"] | dynamodb.describe_time_to_live(TableName=name)


def schema(table):
    return {
        "attributes": {entry["AttributeName"]: entry["AttributeType"] for entry in table["AttributeDefinitions"]},
        "keys": table["KeySchema"],
        "indexes": {
            index["IndexName"]: (index["KeySchema"], index["Projection"]) for index in table["GlobalSecondaryIndexes"]
        },
    }


def test_keys_and_indexes_match(properties, created):
    assert schema(properties["Table"]) == schema(created)


def test_the_ttl_attribute_matches(properties, created):
    ttl = created["TimeToLiveDescription"]
    assert ttl["TimeToLiveStatus"] == "ENABLED"
    assert properties["Table"]["TimeToLiveSpecification"] == {"AttributeName": ttl["AttributeName"], "Enabled": True}


def test_the_table_outlives_the_stack_and_can_be_restored(template):
    table = template["Resources"]["Table"]
    assert (table["DeletionPolicy"], table["UpdateReplacePolicy"]) == ("RetainExceptOnCreate", "Retain")
    assert table["Properties"]["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"] is True
