"""What can be known, before any long work, to stop a run: a package that it lacks, or too little disk."""

import shutil
from collections.abc import Container

from srefuse.errors import InputError
from srefuse.stages.extras import require_extra
from srefuse.stages.outline import outline
from srefuse.stages.sizes import in_words
from srefuse.stages.work import Work

ROUGHNESS = 1.25  # the factor by which an estimate may be off
SMALL_RUN = 100e6  # bytes. The estimate of a smaller run says little


def check_ready(work: Work, stages: Container[int]) -> None:
    dry = Work(work.path, force=work.force, is_dry=True)
    dry.config, dry.plan = work.config, work.plan
    items = [item for item in outline(dry, stages) if item.to_make()]
    needed, free = sum(item.added_bytes() for item in items), shutil.disk_usage(work.path).free
    if needed > SMALL_RUN:
        amounts = f"this run will write about {in_words(needed)}, and the disk of {work.path} has {in_words(free)} free"
        if needed > free * ROUGHNESS:
            raise InputError(
                f"{amounts}. Free some space, give another --work, or choose fewer --systems; --plan has the details"
            )
        if needed * ROUGHNESS > free:
            print(f"  caution: {amounts}. If it fills, free some space and the same command resumes")
    for extra in sorted({item.extra for item in items} - {""}):
        require_extra(work.recipe, extra)
