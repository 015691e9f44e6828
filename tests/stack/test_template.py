"""What the stack promises, read from the expanded template."""

import json
import re
import subprocess

import pytest


def test_sam_finds_nothing_wrong(root):
    command = ["tests/support/isolated", ".tools/sam/bin/sam", "validate", "--lint"]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("path", ["/", "/{proxy+}"])
def test_a_route_streams_for_as_long_as_the_function_runs(properties, path):
    route = properties["Api"]["Body"]["paths"][path]["x-amazon-apigateway-any-method"]
    integration = route["x-amazon-apigateway-integration"]
    assert integration["responseTransferMode"] == "STREAM"
    assert "/response-streaming-invocations" in json.dumps(integration["uri"])
    assert integration["timeoutInMillis"] == properties["Function"]["Timeout"] * 1000 == 900_000


def test_the_api_is_regional(properties):
    assert properties["Api"]["EndpointConfiguration"]["Types"] == ["REGIONAL"]
    assert properties["Domain"]["EndpointConfiguration"]["Types"] == ["REGIONAL"]


def test_the_only_stage_is_throttled(template):
    resources = template["Resources"].values()
    [stage] = [resource["Properties"] for resource in resources if "StageName" in resource["Properties"]]
    [settings] = stage["MethodSettings"]
    assert (settings["ResourcePath"], settings["HttpMethod"]) == ("/*", "*")
    assert settings["ThrottlingRateLimit"] == {"Ref": "ThrottleRate"}


def test_anonymous_callers_are_refused_unless_a_parameter_admits_them(template, properties, environments):
    assert properties["Function"]["Environment"]["Variables"]["REQUIRE_API_KEY"] == {"Ref": "RequireApiKey"}
    assert template["Parameters"]["RequireApiKey"]["Default"] == "true"
    assert [name for name, overrides in environments.items() if "RequireApiKey" in overrides] == []


def test_the_public_reaches_the_function_only_through_an_optional_streaming_url(template, properties):
    public = [name for name, resource in properties.items() if resource.get("Principal") == "*"]
    assert public == ["StreamingUrlPermission", "StreamingUrlInvokePermission"]
    assert {template["Resources"][name]["Condition"] for name in [*public, "StreamingUrl"]} == {"HasFunctionUrl"}
    assert template["Parameters"]["EnableFunctionUrl"]["Default"] == "false"
    assert properties["StreamingUrlInvokePermission"]["InvokedViaFunctionUrl"] is True
    assert properties["StreamingUrl"]["InvokeMode"] == "RESPONSE_STREAM"


def test_only_dev_starts_switched_on(template, environments):
    default = template["Parameters"]["Enabled"]["Default"]
    switches = {name: overrides.get("Enabled", default) for name, overrides in environments.items()}
    assert switches == {"default": "true", "prod": "false"}


def test_environments_override_real_parameters(template, environments):
    overridden = {name for overrides in environments.values() for name in overrides}
    assert overridden <= template["Parameters"].keys()


def test_no_parameter_can_rewrite_the_provider_secret(properties):
    assert all(isinstance(value, str) for value in properties["ProviderSecret"].values())


def test_the_code_knows_every_variable_and_metric(root, properties):
    names = set(properties["Function"]["Environment"]["Variables"])
    names |= {alarm["MetricName"] for alarm in properties.values() if alarm.get("Namespace") == "waypost"}
    code = "".join(path.read_text() for path in (root / "src").rglob("*.rs"))
    assert {name for name in names if f'"{name}"' not in code} == set()


def test_the_manual_lists_every_parameter(root, template):
    manual = (root / "docs/deployment.md").read_text()
    section = manual.split("\n## Parameters\n")[1].split("\n## ")[0]
    assert re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE) == list(template["Parameters"])


def test_no_route_is_set_apart_from_the_streaming_proxy(properties):
    assert set(properties["Api"]["Body"]["paths"]) == {"/", "/{proxy+}"}


def test_the_gateway_leaves_keys_and_preflights_to_the_function(properties):
    for methods in properties["Api"]["Body"]["paths"].values():
        assert set(methods) == {"x-amazon-apigateway-any-method"}
        assert "security" not in methods["x-amazon-apigateway-any-method"]
