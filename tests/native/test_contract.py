"""The OpenAPI document itself, and the checks that the other tests lean on."""

import pytest
from openapi_spec_validator import validate
from support import contract


def test_the_document_is_valid_and_gives_each_operation_a_tier():
    validate(contract.DOCUMENT)
    tiers = {operation.spec["x-space-m1-status"] for operation in contract.OPERATIONS}
    assert tiers == {"m1-supported", "incubating", "incubating-hidden"}


@pytest.mark.parametrize(
    "event",
    [
        {"type": "stdout", "seq": 1},
        {"type": "stdout", "seq": "1", "data_base64": ""},
        {"type": "stdout", "seq": 1, "data_base64": "", "extra": 1},
        {"type": "closed", "reason": "unheard_of"},
    ],
    ids=["missing", "mistyped", "undocumented", "unlisted"],
)
def test_a_wrong_field_is_caught(event):
    with pytest.raises(AssertionError, match="breaks the OpenAPI document"):
        contract.check_value(event, contract.named("StreamEvent"), "event")


@pytest.mark.last
def test_every_documented_operation_has_succeeded_in_this_run(request):
    options = request.config.option
    chosen = options.file_or_dir or options.keyword or options.deselect or options.lf
    if chosen or options.markexpr != "not long":
        pytest.skip("only a run of all the tests exercises every operation")
    standalone = [each for each in contract.OPERATIONS if not each.spec.get("x-sandlot-fleet-only")]
    assert {operation.id for operation in standalone} == contract.exercised
