"""The function's role grants exactly the AWS calls that the code can make, and that the Rust suite sees it make."""

import json
import os
import re
from pathlib import Path

import pytest

# The Lambda service makes these on the function's behalf.
LOGGING = {"logs:CreateLogStream", "logs:PutLogEvents"}
BEDROCK = {"invoke": "bedrock:InvokeModel", "converse-stream": "bedrock:InvokeModelWithResponseStream"}
LAMBDA = {"invocations": "lambda:InvokeFunction"}
# Only `waypost init-table` runs this file, with the operator's own credentials.
TABLE_SETUP = "table.rs"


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


def source_of(folder):
    return "".join(path.read_text() for path in folder.rglob("*.rs") if path.name != TABLE_SETUP)


def actions_in_the_code(src):
    """A call that these patterns find, but that has no known action, raises a KeyError."""
    code = source_of(src)
    actions = {BEDROCK[path] for path in re.findall(r'\.post\(&\["model", [^,]+, "([\w-]+)"\]', code)}
    actions |= {LAMBDA[path] for path in re.findall(r"/functions/\{\w+\}/(\w+)", code)}
    actions |= {f"secretsmanager:{name}" for name in re.findall(r'\.secrets_manager\(\s*"(\w+)"', code)}
    methods = set(re.findall(r"\.client\s*\.(\w+)\(\)", source_of(src / "store" / "dynamo")))
    # A transaction is authorized as the puts and updates that it holds.
    methods -= {"transact_write_items"}
    return actions | {"dynamodb:" + method.title().replace("_", "") for method in methods}


def test_the_role_grants_exactly_the_actions_in_the_code(root, grants):
    assert {action for action, _ in grants} - LOGGING == actions_in_the_code(root / "src")


def test_the_code_calls_no_other_service(root):
    signed = set(re.findall(r'(?:self\.call\(|\.sign_in\([^"\n]*)"([\w-]+)"', source_of(root / "src")))
    sdks = set(re.findall(r"^aws-sdk-(\w+) =", (root / "Cargo.toml").read_text(), re.MULTILINE))
    assert signed | sdks == {"bedrock", "dynamodb", "lambda", "secretsmanager"}


def test_every_call_is_granted(called, granted):
    assert called - granted == set()


def test_every_grant_is_used(called, granted):
    assert granted - called == LOGGING


def test_the_function_has_no_other_permissions(properties):
    assert properties["Function"]["Role"] == {"Fn::GetAtt": ["Role", "Arn"]}
    assert properties["Role"].keys() == {"AssumeRolePolicyDocument", "Policies"}


def test_only_bedrock_is_granted_by_wildcard(grants):
    wildcards = {action for action, resource in grants if "*" in json.dumps([action, resource])}
    assert wildcards == set(BEDROCK.values())


def test_bedrock_is_granted_on_the_default_project(grants):
    project = {"Fn::Sub": "arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:project/default"}
    assert all((action, project) in grants for action in BEDROCK.values())


def test_only_the_provider_secret_is_writable(grants):
    writable = [resource for action, resource in grants if action == "secretsmanager:PutSecretValue"]
    assert writable == [{"Ref": "ProviderSecret"}]
