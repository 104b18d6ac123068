"""A job's threads and requests."""

import json
import os
import subprocess
import sys

from dynrisk.study.workflow import growing

JOB = """
import json, types
import numpy
from dynrisk.study.jobs import start
start(types.SimpleNamespace(log=["job.log"], rule="test", threads=3))
import pyarrow, scipy.linalg, threadpoolctl
from dynrisk.runtime import available_cores
blas = {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}
print(json.dumps({"blas": max(blas, default=1), "arrow": pyarrow.cpu_count(), "chains and folds": available_cores()}))
"""


def test_a_job_keeps_to_its_threads_and_writes_to_its_log(tmp_path):
    large_node = os.environ | {"OMP_NUM_THREADS": "64", "OPENBLAS_NUM_THREADS": "64"}
    subprocess.run([sys.executable, "-c", JOB], cwd=tmp_path, env=large_node, check=True)
    assert json.loads((tmp_path / "job.log").read_text()) == {"blas": 1, "arrow": 3, "chains and folds": 3}


def test_a_request_is_whole_and_doubles_at_each_retry():
    assert [growing(2.5)(None, attempt) for attempt in (1, 2, 3)] == [3, 5, 10]
