"""Which steps come from the cache."""

import pytest
from support.api import unique
from support.builds import Build, archive

FILES = {f"files/{number}": f"content {number}" for number in range(60)}


def dockerfile():
    """66 steps. Each RUN leaves a mark that is new whenever it runs."""
    mark = "RUN cat /proc/sys/kernel/random/uuid >/marks/{}".format
    copies = [f"COPY {path} /{path}" for path in FILES]
    first = ["WORKDIR /marks", mark("first"), "RUN rm /etc/skel/.bashrc"]
    last = ["ENV DONE=yes", "RUN rm /files/0 && ! ls /etc/skel/.bashrc", mark("last")]
    return "\n".join(["FROM base", *first, *copies, *last])


@pytest.fixture(scope="module")
def first(server):
    return Build(server.api, dockerfile(), FILES).succeeded()


def test_a_second_build_of_66_steps_comes_from_the_cache(api, first):
    assert (first.cached(), first.boots()) == ([], 1)
    # As after a fresh checkout: other times, and a file that no step copies.
    context = archive(FILES | {"notes": "new"}, mtime=1_800_000_000)
    second = Build(api, dockerfile(), context, name=first.name).succeeded()
    assert (len(second.cached()), second.boots()) == (65, 0)
    assert second.record["content_hash"] == first.record["content_hash"]


def test_a_changed_file_runs_its_step_and_the_later_ones(api, create, first):
    changed = Build(api, dockerfile(), FILES | {"files/57": "changed"}).succeeded()
    assert (len(changed.cached()), changed.boots()) == (3 + 57, 1)

    old, new = create(template=first.name), create(template=changed.name)
    assert new.sh("cat /marks/first") == old.sh("cat /marks/first")
    assert new.sh("cat /marks/last") != old.sh("cat /marks/last")
    assert new.sh("cat /files/56 /files/57") == "content 56changed"
    assert new.sh("ls -l /files | grep -c root") == "59"


def test_the_cache_is_bypassed_by_force_arguments_and_other_tenants(api, tenant):
    # The last step fails, which spares each build its snapshot.
    text = f"FROM base\nARG A\nRUN touch /{unique()}\nRUN false"

    def cached(caller=api, **fields):
        build = Build(caller, text, **fields)
        build.wait_for_line("Starting a VM")
        return len(build.cancel().cached())

    Build(api, text).failed()
    assert cached() == 1
    assert cached(force=True) == 0
    assert cached(build_args={"A": "other"}) == 0
    assert cached(tenant.api) == 0
