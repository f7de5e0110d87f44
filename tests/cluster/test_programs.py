"""A program that one replica changes is right on another at once."""

import numpy as np

from tests.cluster.support import keyed, new_session, through
from tests.http.helpers import problem
from tests.programs.stored import (
    BUMP,
    ask,
    attempt,
    forwarding,
    invoke,
    keep,
    listing,
    names,
    scaling,
)
from tests.programs.test_concurrency_of_models import replace_under_callers


def test_a_program_is_stored_replaced_and_deleted_everywhere(trio):
    here = new_session(trio[0])
    there, away = through(here, trio[1]), new_session(trio[2])
    problem(attempt(there, "p", x=1), 404, "program_not_found")
    keep(here, p=scaling(2))
    keep(there, outer=forwarding("p"))
    keep(away, outer=forwarding("p", here))
    callers = [(there, "p"), (there, "outer"), (away, "outer"), (here, "outer")]
    for factor in range(3, 11):
        keep(here if factor % 3 else there, p=scaling(factor))
        callers.append(callers.pop(0))  # only a replica's first request finds it out of date
        assert [invoke(*caller, x=1) for caller in callers] == [{"y": factor}] * len(callers)
    keep(here, p=scaling(0))
    assert listing(there) == listing(here)
    ask(here, "DELETE", "p").ok()
    for caller in callers:
        problem(attempt(*caller, x=1), 404, "program_not_found")
    assert names(there) == ["outer"]


def test_a_program_that_begins_to_write_does_so_on_every_replica(trio):
    here = new_session(trio[0])
    there = through(here, trio[1])
    here.put(count=np.array(0))
    keep(here, p=BUMP | {"steps": []})
    assert invoke(there, "p", by=1) == {"count": 0}
    keep(here, p=BUMP)
    request = "POST", "p", {"inputs": {"by": 5}}, keyed(here.name)
    first = ask(there, *request).ok()
    ask(here, "DELETE", "p").ok()
    for server in trio:
        assert ask(through(here, server), *request).ok().body == first.body
    assert here.get("count") == 5


def test_a_replica_does_not_refuse_a_call_for_the_signature_that_it_last_saw(trio):
    here = new_session(trio[0])
    there = through(here, trio[1])
    here.put(count=np.array(7))
    keep(here, p=scaling(2))
    assert invoke(there, "p", x=1) == {"y": 2}
    keep(here, p=BUMP | {"steps": []})
    assert invoke(there, "p", by=1) == {"count": 7}


def test_a_model_is_whole_while_another_replica_replaces_it(trio):
    replace_under_callers(trio[0], trio[1])
