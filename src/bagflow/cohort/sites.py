"""Leave-one-site-out folds."""

from collections import defaultdict

from bagflow.cohort.sample import Cohort, Split
from bagflow.utils.wording import quoted

REMEDY = "or set `evaluation: {hold_out: patients}`."


def site_folds(cohort: Cohort) -> dict[str, Split]:
    """Return each patient's role while a site is held out, in order of site."""
    samples = cohort.with_outcome
    return {
        site: {sample.patient_id: "test" if sample.site == site else "train" for sample in samples}
        for site in sorted({sample.site for sample in samples if sample.site})
    }


def site_problems(cohort: Cohort) -> list[str]:
    """Say why a cohort's sites cannot be held out in turn."""
    samples = cohort.with_outcome
    sites_of_patient, sites_of_class = defaultdict(set), defaultdict(set)
    for sample in samples:
        if sample.site:
            sites_of_patient[sample.patient_id].add(sample.site)
            if cohort.task.classes:
                sites_of_class[sample.label].add(sample.site)
    if len({sample.site for sample in samples if sample.site}) < 2:
        return [f"Holding out sites needs two or more in the sheet's `site` column. Add them, {REMEDY}"]
    problems = []
    if any(sample.split for sample in samples):
        problems.append(
            f"The `split` column and the sites both say who is tested. Remove the column, {REMEDY}"
        )
    if cohort.splits:
        problems.append(f"The given folds and the sites both say who is tested. Remove the folds, {REMEDY}")
    if blank := [sample.sample_id for sample in samples if not sample.site]:
        problems.append(f"The site is blank for {quoted(blank)}. Fill it in, {REMEDY}")
    if several := [patient for patient, sites in sites_of_patient.items() if len(sites) > 1]:
        problems.append(
            f"The samples of {quoted(several)} come from several sites, so holding one out would split "
            f"a patient. Keep one site's samples for each, {REMEDY}"
        )
    return problems + [
        f"Only {quoted(sites)} has class `{name}`, so it cannot be learned while that site is held out. "
        f"Add patients from another site, {REMEDY}"
        for name, sites in sites_of_class.items()
        if len(sites) == 1
    ]
