"""Working out a workflow's expressions."""

import pytest

from parrot._workflows.expressions import Complete, holds, resolve

CONTEXTS = {
    "inputs": Complete({"with-uv": False, "pythons": "[3.10, 3.12]", "key": "${{ secrets.KEY }}"}),
    "matrix": {"charm": {"path": "charms/a"}},
}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("cd ${{ matrix.charm.path }}/${{ inputs.absent }}", "cd charms/a/"),
        ("${{ inputs['with-uv'] && 'uv' || 'it''s pip' }}", "it's pip"),
        ("${{ fromJSON(inputs.pythons) }}", ["3.10", "3.12"]),
        ("${{ format('py{0}', fromJSON(inputs.pythons)[0]) }}", "py3.10"),
        ("a ${{ inputs.key }}", "a ${{ secrets.KEY }}"),
        ("${{ inputs.key || 'none' }}", "${{ inputs.key || 'none' }}"),
        ("${{ matrix.other }} ${{ needs.*.result }}", "${{ matrix.other }} ${{ needs.*.result }}"),
        ("${{ open('file') }} ${{ ) }} ${{", "${{ open('file') }} ${{ ) }} ${{"),
    ],
)
def test_only_what_the_files_settle_is_replaced(text, value):
    assert resolve(text, CONTEXTS) == value


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        (None, True),
        ("${{ !inputs.with-uv }}", True),
        ("!inputs.with-uv == false", False),
        ("startsWith(matrix.charm.path, 'CHARMS/') && !cancelled()", True),
        ("steps.cache.outputs.cache-hit != 'true'", True),
        ("failure() && github.actor == 'x'", False),
        ("github.actor == 'x'", None),
    ],
)
def test_a_condition_is_true_false_or_unknown(condition, verdict):
    assert holds(condition, CONTEXTS) is verdict
