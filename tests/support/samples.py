"""Files of real sites, where a copy of them is at hand."""

import os
from pathlib import Path

import pytest

from support.programs import SOURCE

SAMPLES = Path(os.environ.get("JOBTOP_SAMPLES", SOURCE.parent / "shared/samples"))
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="needs files in $JOBTOP_SAMPLES")
