name: Job monitor
category: Jobs
icon: fa://chart-line
description: Shows what your jobs are doing, what they used, and what to ask for next time.
