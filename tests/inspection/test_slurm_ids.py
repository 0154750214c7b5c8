"""The parser and the constraint agree on which Slurm id a copy has."""

import pytest

from shunter.classad.ad import Ad
from shunter.classad.syntax.parser import parse
from shunter.inspection.slurm_ids import has_slurm_id, parse_slurm_id


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("batch slurm ce_3.0_1798942108 slurm/20270103/21", "21"),
        ("batch slurm ce_3.0_1798942108 slurm/20270103/21@west", "21"),
        ("batch slurm ce_3.0_1798942108 slurm/20270103/210", "210"),
        ("21;west", "21"),
        ("batch slurm ce_3.0_21", None),
        ("batch pbs ce_3.0_1798942108 pbs/20270103/21", None),
    ],
)
def test_the_id_in_a_grid_job_id(text, expected):
    copy = Ad.of({"GridJobId": text})
    copy.set_node("IsWanted", parse(has_slurm_id(21)))
    assert (parse_slurm_id(text), copy["IsWanted"]) == (expected, expected == "21")
