"""The function's role grants exactly the AWS calls that the Rust suite sees it make."""

import json
import os
from pathlib import Path

import pytest

# The Lambda service makes these on the function's behalf.
LOGGING = {"logs:CreateLogStream", "logs:PutLogEvents"}


def listed(value):
    return value if isinstance(value, list) else [value]


@pytest.fixture(scope="module")
def grants(properties):
    """Every (action, resource) that the role allows."""
    return [
        (action, resource)
        for policy in properties["Role"]["Policies"]
        for statement in policy["PolicyDocument"]["Statement"]
        if statement["Effect"] == "Allow"
        for action in listed(statement["Action"])
        for resource in listed(statement["Resource"])
    ]


@pytest.fixture(scope="module")
def granted(grants):
    """The grants, spelled as the suite records calls."""
    return {f"{action} index" if "/index/" in json.dumps(resource) else action for action, resource in grants}


@pytest.fixture(scope="module")
def called():
    record = Path(os.environ["WAYPOST_TEST_AWS_CALLS"])
    calls = set(record.read_text().splitlines()) if record.exists() else set()
    assert calls, "No AWS calls are on record. Run `tests/run rust` first."
    return calls


def test_every_call_is_granted(called, granted):
    assert called - granted == set()


def test_every_grant_is_used(called, granted):
    assert granted - called == LOGGING


def test_the_function_has_no_other_permissions(properties):
    assert properties["Function"]["Role"] == {"Fn::GetAtt": ["Role", "Arn"]}
    assert properties["Role"].keys() == {"AssumeRolePolicyDocument", "Policies"}


def test_only_bedrock_is_granted_by_wildcard(grants):
    wildcards = {action for action, resource in grants if "*" in json.dumps([action, resource])}
    assert wildcards == {"bedrock:InvokeModelWithResponseStream"}


def test_bedrock_is_granted_on_the_default_project(grants):
    project = {"Fn::Sub": "arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:project/default"}
    assert ("bedrock:InvokeModelWithResponseStream", project) in grants


def test_only_the_provider_secret_is_writable(grants):
    writable = [resource for action, resource in grants if action == "secretsmanager:PutSecretValue"]
    assert writable == [{"Ref": "ProviderSecret"}]
