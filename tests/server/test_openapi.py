import re

import httpx2
import pytest
from jsonschema import ValidationError
from openapi_spec_validator import OpenAPIV31SpecValidator

from tests.server.api import EXAMPLES, OPERATIONS, SPEC, check_answer
from vlog.prepare.schema import SentEntry
from vlog.server.app import ROUTES


def test_the_document_is_valid():
    OpenAPIV31SpecValidator(SPEC).validate()


def test_it_lists_exactly_the_routes():
    assert sorted(OPERATIONS) == sorted((route.method, re.sub(":[^}]*", "", route.path)) for route in ROUTES)


def test_it_lists_the_fields_that_can_be_sent():
    aliases = {"agent_perms", "seq", "prev_hash", "hash"}
    assert set(SPEC["components"]["schemas"]["SentEntry"]["properties"]) == {
        *SentEntry.__annotations__,
        *aliases,
    }


def test_it_lists_the_parameters_that_each_route_takes(common):
    for (method, path), operation in OPERATIONS.items():
        if path in ("/checkpoint", "/checkpoint/witnessed", "/tile/{path}"):
            continue
        named = [
            SPEC["components"]["parameters"][item["$ref"].split("/")[-1]] if "$ref" in item else item
            for item in operation.get("parameters", [])
        ]
        said = common.http.request(method, EXAMPLES[method, path][0].format(id=1), params={"typo": 1}).json()
        detail = said.get("detail") or said["message"]
        taken = set(detail.partition("this route takes ")[2].split(", "))
        assert taken == ({item["name"] for item in named if item["in"] == "query"} or {"none"})


@pytest.mark.parametrize("body", [{"status": "ok"}, {"status": "ok", "size": 1, "more": 1}])
def test_an_answer_that_differs_is_noticed(body):
    with pytest.raises(ValidationError):
        check_answer(httpx2.Response(200, json=body, request=httpx2.Request("GET", "/healthz")))
