"""The template as CloudFormation receives it, after the SAM transform."""

import tomllib
from pathlib import Path

import boto3
import pytest
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def template(root):
    source = yaml_parse((root / "template.yaml").read_text())
    # The transform takes only code that `sam deploy` has uploaded.
    source["Resources"]["Function"]["Properties"]["CodeUri"] = "s3://bucket/code.zip"
    translator = Translator({}, Parser(), boto_session=boto3.Session(region_name="us-east-1"))
    return translator.translate(source, parameter_values={})


@pytest.fixture(scope="session")
def properties(template):
    """The properties of each resource, by its logical id."""
    return {name: resource["Properties"] for name, resource in template["Resources"].items()}


@pytest.fixture(scope="session")
def environments(root):
    """The parameter overrides of each environment in samconfig.toml."""
    config = tomllib.loads((root / "samconfig.toml").read_text())
    del config["version"]
    return {
        name: dict(pair.split("=", 1) for pair in commands["global"]["parameters"]["parameter_overrides"])
        for name, commands in config.items()
    }
