from hypothesis import given
from hypothesis import strategies as st

from bagflow.cohort.stratification import can_split_validation, validation_patients
from bagflow.tasks import Classification


@given(st.sets(st.tuples(st.sampled_from("pqrs"), st.sampled_from("abc"))), st.floats(0.01, 0.5))
def test_the_quick_check_agrees_with_setting_aside(outcomes, share):
    strata = {patient: {name for other, name in outcomes if other == patient} for patient, _ in outcomes}
    task = Classification(names=("a", "b", "c"))
    assert can_split_validation(task, sorted(outcomes)) == bool(validation_patients(strata, share))
