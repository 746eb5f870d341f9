"""Cells and contexts, in one sandbox."""

import base64
import json

import pytest
from e2b import NotFoundException, SandboxException
from support.settings import PATIENCE

# The first test may have to wait for the template's image and its snapshot.
pytestmark = pytest.mark.timeout(15 * PATIENCE)


def value(sandbox, code, **options):
    """The cell's result, or else what it printed."""
    execution = sandbox.run_code(code, **options)
    assert execution.error is None, execution
    return execution.text or "".join(execution.logs.stdout).strip()


def post(server, sandbox, path, body, **headers):
    headers = {"E2b-Sandbox-Id": sandbox.sandbox_id, "E2b-Sandbox-Port": "49999"} | headers
    return server.http.build_request("POST", server.data_url + path, json=body, headers=headers)


def cell(server, sandbox, **body):
    return post(server, sandbox, "/execute", body, **{"X-Access-Token": sandbox._envd_access_token})


def test_a_cell_gives_output_a_value_and_a_count(interpreter):
    first = interpreter.run_code("import sys; n = 6; print('out'); print('err', file=sys.stderr)")
    assert (first.logs.stdout, first.logs.stderr, first.results) == (["out\n"], ["err\n"], [])
    second = interpreter.run_code("import asyncio; await asyncio.sleep(0); f'{n * 7} \u00e9'")
    assert (second.text, second.execution_count) == ("42 \u00e9", first.execution_count + 1)
    assert interpreter.run_code("{'a': [n]}").results[0].json == {"a": [6]}
    assert value(interpreter, "!pwd") == "/home/user"


def test_an_exception_is_an_error_with_a_plain_traceback(interpreter):
    error = interpreter.run_code("raise KeyError('lost')").error
    assert (error.name, error.value) == ("KeyError", "'lost'")
    assert "raise KeyError('lost')" in error.traceback


def test_a_data_frame_comes_as_columns(interpreter):
    code = """
    import pandas as pd
    pd.DataFrame({"n": [1, 2], "x": [0.1, None], "day": pd.to_datetime(["2024-02-29", None])})
    """
    (result,) = interpreter.run_code(code).results
    assert result.data == {"n": [1, 2], "x": [0.1, None], "day": ["2024-02-29T00:00:00", None]}
    assert "<table" in result.html


def test_a_figure_comes_as_a_png_and_as_numbers(interpreter):
    code = """
    import matplotlib.pyplot as plt
    figure, (a, b, c, d, e) = plt.subplots(1, 5)
    a.plot([1, 2], [3, 4], label="rise"); a.set(xlabel="Time (s)", title="Line")
    b.barh(["tea", "milk"], [5, 6], label="cups")
    c.pie([3, 1], labels=["most", "rest"])
    d.boxplot([[1, 2, 3, 4, 50]], labels=["spread"])
    e.scatter([7], [8])
    plt.show()
    """
    (result,) = interpreter.run_code(code).results
    assert base64.b64decode(result.png, validate=True).startswith(b"\x89PNG\r\n")
    line, bars, pie, boxes, scatter = result.chart.elements
    assert (line.type, line.title, line.x_unit) == ("line", "Line", "s")
    assert [(each.label, each.points) for each in line.elements] == [("rise", [(1, 3), (2, 4)])]
    assert [vars(bar) for bar in bars.elements] == [
        {"label": "tea", "group": "cups", "value": 5},
        {"label": "milk", "group": "cups", "value": 6},
    ]
    assert [(each.label, each.angle) for each in pie.elements] == [("most", 270), ("rest", 90)]
    (box,) = boxes.elements
    assert (box.label, box.min, box.median, box.max, box.outliers) == ("spread", 1, 3, 4, [50])
    assert (scatter.type, scatter.elements[0].points) == ("scatter", [(7, 8)])


def test_javascript_keeps_state_imports_and_awaits(interpreter):
    code = "import { basename } from 'node:path'\nconst name = await basename('/a/b'); name"
    assert value(interpreter, code, language="js") == "b"
    assert value(interpreter, "const name = basename('/c'); name", language="javascript") == "c"
    error = interpreter.run_code("\nthrow new RangeError('far')", language="js").error
    assert (error.name, error.value) == ("RangeError", "far")
    assert "cell:2" in error.traceback


def test_typescript_loses_its_types(interpreter):
    code = "enum Size { Big = 21 }\nconst twice = (n: number): number => 2 * n; twice(Size.Big)"
    assert value(interpreter, code, language="ts") == "42"


def test_bash_keeps_state_and_reports_a_status(interpreter):
    execution = interpreter.run_code("cd /tmp; w='a!b'; echo oops >&2; (exit 3)", language="bash")
    assert (execution.logs.stderr, execution.error.value) == (["oops\n"], "3")
    assert value(interpreter, 'echo "$w $PWD"', language="bash") == "a!b /tmp"


@pytest.mark.parametrize(
    ("language", "read"),
    [
        ("python", "import os; os.environ['SHARED']"),
        ("js", "process.env.SHARED"),
        ("bash", "printenv SHARED"),
    ],
)
def test_a_cells_variables_last_for_that_cell(interpreter, language, read):
    odd = "it's $(not) `run`"
    assert value(interpreter, read, language=language, envs={"SHARED": odd}) == odd
    assert value(interpreter, read, language=language) == "of the sandbox"


@pytest.mark.parametrize(
    ("language", "endless", "read"),
    [
        ("python", "kept = 1; print('go', flush=True)\nwhile True: pass", "kept"),
        ("python", "import asyncio; kept = 1; print('go')\nawait asyncio.sleep(1e6)", "kept"),
        ("js", "var kept = await 1; console.log('go'); while (true);", "kept"),
        ("js", "var kept = 1; console.log('go'); await new Promise(() => {})", "kept"),
        ("bash", "kept=1; echo go; while :; do sleep 1000; done", "echo $kept"),
    ],
)
def test_hanging_up_interrupts_the_cell_and_keeps_the_state(
    server, interpreter, language, endless, read
):
    answer = server.http.send(
        cell(server, interpreter, code=endless, language=language), stream=True
    )
    assert any(json.loads(line)["type"] == "stdout" for line in answer.iter_lines())
    answer.close()
    assert value(interpreter, read, language=language) == "1"


def test_a_context_has_its_own_state_until_it_is_restarted_or_dies(interpreter):
    context = interpreter.create_code_context(cwd="/tmp")
    listed = interpreter.list_code_contexts()
    assert [each.language for each in listed[:2]] == ["python", "javascript"]
    assert (listed[-1].id, listed[-1].cwd) == (context.id, "/tmp")
    first = interpreter.run_code("import os; own = os.getcwd(); own", context=context)
    assert (first.text, first.execution_count) == ("/tmp", 1)
    assert value(interpreter, "'own' in dir()") == "False"

    interpreter.restart_code_context(context)
    assert value(interpreter, "'own' in dir()", context=context) == "False"
    died = interpreter.run_code("import os; os._exit(1)", context=context)
    assert died.error.name == "KernelDied"
    assert value(interpreter, "1 + 1", context=context) == "2"

    interpreter.remove_code_context(context)
    with pytest.raises(NotFoundException):
        interpreter.run_code("1", context=context)


def test_what_cannot_be_run_is_refused_with_the_reason(server, interpreter):
    with pytest.raises(SandboxException, match="'r' is not supported; use one of python, java"):
        interpreter.run_code("1", language="r")
    with pytest.raises(SandboxException, match="'/nowhere' is not a folder"):
        interpreter.create_code_context(cwd="/nowhere")
    for body, reason in [
        ({"code": 1}, "code must be a string"),
        ({"code": "1", "language": "js", "context_id": "x"}, "not both"),
        ({"code": "1", "env_vars": {"A=B": "c"}}, "env_vars"),
    ]:
        answer = server.http.send(cell(server, interpreter, **body))
        assert (answer.status_code, reason in answer.json()["message"]) == (400, True)


@pytest.mark.parametrize("headers", [{}, {"X-Access-Token": "0" * 64}])
def test_a_cell_needs_the_access_token(server, interpreter, headers):
    body = {"code": "open('/tmp/intruder', 'w')"}
    assert (
        server.http.send(post(server, interpreter, "/execute", body, **headers)).status_code == 401
    )
    for path in ["//execute", "/%65xecute", "/health/../execute"]:
        request = post(server, interpreter, "/", body, **headers)
        request.extensions["target"] = path.encode()
        assert server.http.send(request).status_code in (400, 401, 404)
    assert not interpreter.files.exists("/tmp/intruder")
