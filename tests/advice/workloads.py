"""The jobs on which advice about memory is tried."""

from dataclasses import dataclass

from advice.inputs import DATABASE_ROWS


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    # For bash, with the amount of work in $N, the input's folder in $IN and an empty one in $OUT.
    script: str
    work: int  # A value of $N for some four seconds.
    inputs: str = ""
    cpus: int = 1
    is_quick: bool = False  # The tests run it.
    is_cached: bool = False  # When it is first run, somebody else has already read its input.
    user: str = "user1"

    @property
    def is_real(self) -> bool:
        return not self.script.startswith("needy")


def _python(code: str) -> str:
    return f"python3 -c '\nimport os\nN = int(os.environ[\"N\"])\n{code}'"


def _lookups(pragma: str) -> str:
    return f"""sqlite3 -readonly "$IN/rows.db" "PRAGMA {pragma};
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $N)
        SELECT sum(unicode(hex(substr(data, 900, 1))))
        FROM n JOIN rows ON id = i * 7919 % {DATABASE_ROWS}" """


def _needy(name: str, file: str = "$IN/data") -> str:
    return f"needy {name} {file} $N"


NUMPY_SORT = """import numpy
values = numpy.random.default_rng(1).random(30_000_000)
for _ in range(N):
    print(numpy.partition(values, 15_000_000)[15_000_000])"""

NUMPY_MAPPED = """import numpy
table = numpy.memmap(os.environ["IN"] + "/data", dtype="u8", mode="r")
chance = numpy.random.default_rng(1)
for _ in range(N):
    numpy.sort(table[chance.integers(len(table), size=1000)].repeat(100))"""

POOL = """import multiprocessing
table = bytearray(b"x") * (1200 << 20)
def work(i):
    return sum(table[i :: 1 << 12])
with multiprocessing.Pool(192) as pool:
    print(sum(pool.map(work, range(N))))"""

R_MODEL = """set.seed(1); x <- matrix(rnorm(8e6), ncol = 8); y <- rnorm(1e6)
for (i in seq_len(as.integer(Sys.getenv("N")))) print(coef(lm(y ~ x))[1])"""

NODE = """const kept = Array.from({length: 2e6}, (_, i) => ({i, name: "item " + i}));
let length = 0;
for (let i = 0; i < process.env.N; ++i) length += JSON.stringify(kept[i % 2e6]).length;
console.log(length);"""

REAL = [
    Workload(
        "java",
        "Java with a large map",
        'java "$IN/Index.java" $N',
        8_000_000,
        "programs",
        cpus=2,
        is_quick=True,
    ),
    Workload(
        "java-array", "Java with one large array", 'java "$IN/Matrix.java" $N', 40, "programs"
    ),
    Workload(
        "java-xmx",
        "Java with `-Xmx600m`",
        'java -Xmx600m "$IN/Index.java" $N',
        8_000_000,
        "programs",
    ),
    Workload(
        "java-clean",
        "Java without the job's variables",
        'env -i java "$IN/Matrix.java" $N',
        20,
        "programs",
        is_quick=True,
    ),
    Workload("node", "Node.js with many objects", f"node -e '{NODE}'", 6_000_000),
    Workload("numpy", "numpy, partitioning an array", _python(NUMPY_SORT), 10),
    Workload("numpy-mapped", "numpy, sampling a mapped file", _python(NUMPY_MAPPED), 1800, "noise"),
    Workload("pool", "Python's `Pool(192)` from 1.2 GiB", _python(POOL), 50, cpus=2, is_quick=True),
    Workload("r", "R, fitting a linear model", f"Rscript -e '{R_MODEL}'", 8),
    Workload(
        "sqlite-mapped",
        "SQLite with `mmap`",
        _lookups("mmap_size = 1000000000"),
        3_000_000,
        "database",
        is_quick=True,
    ),
    Workload("sqlite", "SQLite with read calls", _lookups("mmap_size = 0"), 1_000_000, "database"),
    Workload(
        "blast",
        "BLAST, one query after another",
        'for _ in $(seq $N); do blastn -db "$IN/db" -query "$IN/query.fa" -outfmt 6; done',
        30,
        "blast",
    ),
    Workload(
        "bwa",
        "bwa into samtools sort",
        'head -n $((2 * N)) "$IN/reads.fa" | bwa mem "$IN/genome.fa" -'
        ' | samtools sort -o "$OUT/sorted.bam"',
        80_000,
        "genome",
        cpus=2,
    ),
    Workload(
        "samtools",
        "samtools sort, with temporary files",
        'head -n $N "$IN/reads.sam" | samtools sort -m 60M -l 1 -o "$OUT/sorted.bam"',
        1_200_000,
        "genome",
    ),
    Workload(
        "lammps",
        "LAMMPS on two ranks",
        "mpirun --oversubscribe --bind-to none -n 2"
        ' lmp -in "$IN/liquid.in" -var steps $N -log none',
        30,
        "programs",
        cpus=2,
    ),
    Workload(
        "sort",
        "sort, of 200 MiB",
        'for _ in $(seq $N); do sort -o "$OUT/sorted" "$IN/lines"; done',
        3,
        "text",
    ),
    Workload(
        "compiler",
        "g++",
        'for _ in $(seq $N); do g++ -O2 -c "$IN/heavy.cxx" -o "$OUT/o"; done',
        1,
        "programs",
    ),
    Workload("xz", "xz", 'head -c ${N}K "$IN/lines" | xz -9 >"$OUT/lines.xz"', 6000, "text"),
    Workload(
        "zstd",
        "zstd, streaming a file",
        'zstd -$N --stdout "$IN/lines" >"$OUT/lines.zst"',
        7,
        "text",
    ),
    Workload(
        "grep",
        "grep, again and again",
        'for i in $(seq $N); do grep -c "^a" "$IN/lines" >"$OUT/count"; done',
        40,
        "text",
    ),
]

MADE_UP = [
    Workload(
        "shared-ranks", "384 processes sharing 512 MiB", _needy("shared-ranks"), 3000, is_quick=True
    ),
    Workload("threads", "8,000 threads", _needy("threads"), 3000, is_quick=True),
    Workload("sockets", "Full socket buffers", _needy("sockets"), 3000, is_quick=True),
    # Only root may lock that much, unless the machine's own limit is raised.
    Workload(
        "locked", "A locked file", _needy("locked"), 3000, "noise", is_quick=True, user="root"
    ),
    Workload("mapped", "Random reads of a mapped file", _needy("mapped-at-random"), 4000, "noise"),
    Workload(
        "mapped-cached",
        "The same, first run on a warm cache",
        _needy("mapped-at-random"),
        4000,
        "noise",
        is_quick=True,
        is_cached=True,
    ),
    Workload("reread", "Random read calls", _needy("read-at-random"), 4000, "noise", is_quick=True),
    Workload(
        "reread-cached",
        "The same, first run on a warm cache",
        _needy("read-at-random"),
        4000,
        "noise",
        is_quick=True,
        is_cached=True,
    ),
    Workload(
        "mapped-once",
        "One pass over a mapped file",
        _needy("mapped-once"),
        4000,
        "noise",
        is_quick=True,
    ),
    Workload(
        "read-once", "One pass with read calls", _needy("read-once"), 4000, "noise", is_quick=True
    ),
    Workload("write", "Writing 800 MiB", _needy("write", "$OUT/data"), 4000),
    Workload(
        "tmpfs", "Writing 300 MiB to /dev/shm", _needy("write-less", "/dev/shm/needy-$$"), 3000
    ),
    Workload("spike", "600 MiB for a moment", _needy("spike"), 3000),
    Workload(
        "given-back",
        "400 MiB after `MADV_FREE` of as much",
        _needy("given-back"),
        4500,
        is_quick=True,
    ),
    Workload(
        "taken-again",
        "Writing to pages after `MADV_FREE`",
        _needy("taken-again"),
        3000,
        is_quick=True,
    ),
]

WORKLOADS = REAL + MADE_UP
