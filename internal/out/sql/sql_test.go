package sql

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/out/dataset"
	"github.com/kinetrace/kinetrace/internal/simulate"
)

func ranked(indexes ...*index.Index) (traces []*dataset.Trace) {
	for rank, x := range indexes {
		traces = append(traces, dataset.NewTrace(x, rank))
		traces[rank].Rank = rank
	}
	return traces
}

func twoRanks(t *testing.T) []*dataset.Trace {
	return ranked(indextest.File(t, source.Local("../dataset/testdata/rank0.json")), indextest.File(t, source.Local("../dataset/testdata/rank1.json")))
}

func rows(tb testing.TB, traces []*dataset.Trace, query string) [][]any {
	tb.Helper()
	result, err := Query(tb.Context(), traces, query, engine.QueryLimits{})
	if err != nil {
		tb.Fatalf("%s: %v", query, err)
	}
	return result.Rows()
}

// The answers follow from the twenty events of each rank's file.
func TestTypicalQueries(t *testing.T) {
	traces := twoRanks(t)
	for _, c := range []struct{ query, want string }{
		{`select name, count(*) as calls, sum(dur_ns) / 1e3 as total_us, median(dur_ns) / 1e3 as median_us
			from kernels group by name order by total_us desc limit 10`,
			"[[sgemm_nt 2 60 30] [ncclDevKernel_AllReduce 2 50 25] [sgemm_nn 2 40 20]]"},
		{`select module,
			       total(dur_ns) filter (where phase = 'forward') / 1e3 as forward_us,
			       total(dur_ns) filter (where phase != 'forward') / 1e3 as backward_us
			from kernels where module is not null group by module order by sum(dur_ns) desc`,
			"[[Net_0/Linear_0 40 60]]"},
		{`select o.name, o.input_dims, count(*) as kernels, sum(k.dur_ns) / 1e3 as total_us
			from kernels k join ops o on o.id = k.op_id
			where k.class = 'gemm' group by 1, 2 order by total_us desc`,
			"[[aten::mm [[4,8],[8,16]] 2 60] [aten::addmm [[8],[4,16],[16,8]] 2 40]]"},
		{`select k.rank, min(k.start_ns - l.end_ns) / 1e3 as min_delay_us, max(k.start_ns - l.end_ns) / 1e3 as max_delay_us
			from kernels k join launches l on l.id = k.launch_id group by k.rank`,
			"[[0 2 6] [1 2 36]]"},
		{`with work as (
			  select file_id, rank, device, stream, name, start_ns, end_ns from kernels
			  union all
			  select file_id, rank, device, stream, name, start_ns, end_ns from copies
			), gaps as (
			  select *, start_ns - lag(end_ns) over (partition by file_id, device, stream order by start_ns) as gap_ns
			  from work where start_ns is not null
			)
			select rank, stream, name, gap_ns / 1e3 as gap_before_us from gaps
			where gap_ns > 5000 order by gap_ns desc, rank limit 10`,
			"[[0 7 sgemm_nt 20] [1 7 sgemm_nt 20]]"},
		{`with matched as (
			  select rank, min(dur_ns) as shortest_ns, sum(dur_ns) as all_ns, count(*) as members
			  from collectives where kind = 'all_reduce' and seq is not null
			  group by group_name, group_first_rank, seq having members > 1
			)
			select rank, count(*) as times_last, sum(all_ns - members * shortest_ns) / 1e3 as others_waited_us
			from matched group by rank order by others_waited_us desc`,
			"[[1 1 30]]"},
		{`select a.key, count(*) as events
			from events e, json_each(e.args) a
			where e.category = 'kernel' group by a.key order by events desc, a.key limit 4`,
			"[[correlation 6] [device 6] [stream 6] [registers per thread 4]]"},
	} {
		if got := fmt.Sprint(rows(t, traces, c.query)); got != c.want {
			t.Errorf("%s\ngave %s, want %s", c.query, got, c.want)
		}
	}
}

func TestQueriesOfTheManual(t *testing.T) {
	want := []string{
		"[[sgemm_nn 168 [2,1,1] 40]]",
		"[[train.py(5): main aten::item 2 20]]",
		"[[0 1 110 40 30] [1 1 110 10 10]]",
	}
	manual, err := os.ReadFile("../../../docs/sql.md")
	if err != nil {
		t.Fatal(err)
	}
	queries := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllSubmatch(manual, -1)
	if len(queries) != len(want) {
		t.Fatalf("the manual has %d queries, want %d", len(queries), len(want))
	}
	traces := twoRanks(t)
	for i, query := range queries {
		if got := fmt.Sprint(rows(t, traces, string(query[1]))); got != want[i] {
			t.Errorf("query %d gave %s, want %s", i+1, got, want[i])
		}
	}
}

func TestArgsKeepTheirTypesAndDigits(t *testing.T) {
	x := indextest.Events(t, indextest.Host("cpu_op", "op", 1, 1, 2,
		`"a":9007199254740993`, `"b":18446744073709551557`, `"c":1.5`, `"d":"7"`, `"e":[1, 2]`, `"f":true`, `"g":null`, `"q\"":-3`))
	got := rows(t, ranked(x), `select arg(id,'a'), arg(id,'b'), arg(id,'c'), arg(id,'d'), arg(id,'e'), arg(id,'f'), arg(id,'g'), arg(id,'q"'),
		arg(id,'none'), arg(id+1,'a'), arg(-1,'a'), arg(null,'a'), args->>'a', json_valid(args) from events`)
	want := [][]any{{int64(9007199254740993), "18446744073709551557", 1.5, "7", "[1,2]", int64(1), nil, int64(-3), nil, nil, nil, nil, int64(9007199254740993), int64(1)}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
	if got := rows(t, twoRanks(t), "select distinct seq from collectives"); !reflect.DeepEqual(got, [][]any{{"18446744073709551557"}}) {
		t.Errorf("seq is %#v", got)
	}
}

func TestRefusals(t *testing.T) {
	dir := t.TempDir()
	file := sqlite3.Quote(filepath.Join(dir, "made.db"))
	for query, want := range map[string]string{
		"attach " + file + " as other":           "read-only",
		"vacuum into " + file:                    "read-only",
		"select 1; vacuum into " + file:          "several statements",
		"select load_extension(" + file + ")":    "no such function",
		"pragma query_only = off":                "read-only",
		"select * from pragma_table_info('ops')": "read-only",
		"create temp table t(x)":                 "read-only",
		"delete from ops":                        "read-only",
		"begin":                                  "read-only",
		"select 1;; select 2":                    "several statements",
		" -- nothing":                            "empty",
		"select ?":                               "parameter",
		"select 1 frm ops":                       "syntax error",
		"select nam from ops":                    `no such column: nam, at "nam from ops"; 'kinetrace query --schema'`,
		"select arg(name, id) from ops":          "arg takes an id and a name",
	} {
		if _, err := Query(t.Context(), twoRanks(t), query, engine.QueryLimits{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", query, err, want)
		}
	}
	if made, _ := os.ReadDir(dir); len(made) > 0 {
		t.Errorf("a query made %v", made)
	}
}

func TestAPanicReachesTheCaller(t *testing.T) {
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.Contains(cause, "nil pointer") {
			t.Errorf("recovered %s", cause)
		}
	}()
	rows(t, []*dataset.Trace{{}}, "select name from kernels") // a trace without an index
}

func TestInterrupt(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	const endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n"
	// Not through Query, which would return even if SQLite ran on.
	if err := withStatement(ctx, nil, endless, (*sqlite3.Stmt).Exec); err == nil {
		t.Error("an endless query ended")
	}
	if _, err := Query(ctx, nil, endless, engine.QueryLimits{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func simulated(tb testing.TB, steps int) []*dataset.Trace {
	_, ranks := indextest.Simulate(tb, simulate.Config{DP: 2, Steps: steps, Detail: simulate.Detail{Stacks: true, Shapes: true}})
	return ranked(ranks...)
}

// A materialised copy of a table leaves all filtering and sorting to SQLite.
func TestPlansAgreeWithSQLite(t *testing.T) {
	traces, random := simulated(t, 1), rand.New(rand.NewPCG(1, 2))
	columns := []string{"rank", "name", "tid", "module", "parent_id", "forward_id", "step", "dur_ns", "gpu_events", "name collate nocase"}
	filters := []string{"1", "rank = 1", "rank = '1'", "rank = 1.0", "name = 'ATEN::MM' collate nocase", "name = 'aten::mm' and rank in (1, 0)",
		"parent_id = null", "parent_id is null", "rank = 0 or gpu_events = 1", "tid = (select cast(tid as integer) from ops)", "gpu_events in (1, '0', 1.0)"}
	for range 60 {
		a, b := columns[random.IntN(len(columns))], columns[random.IntN(len(columns))]
		shape := []string{
			"select %[1]s, %[2]s, count(*), sum(id) from t where %[3]s group by %[1]s, %[2]s order by 1, 2",
			"select %[1]s, count(*), sum(id) from t where %[3]s group by %[1]s order by 3, 2, 1",
			"select id from t where %[3]s order by %[1]s, %[2]s nulls last, id",
			"select %[1]s, count(*), sum(id) from t where %[3]s group by %[1]s order by 3 desc",
			"select id from t where %[3]s order by %[1]s desc, %[2]s, id desc limit 7 offset 3",
			"select count(*), sum(p.id) from (select * from t where %[3]s order by id limit 9) c join t p on p.%[1]s = c.%[1]s and p.%[2]s = c.%[2]s",
		}[random.IntN(6)]
		query := fmt.Sprintf(shape, a, b, filters[random.IntN(len(filters))])
		got := rows(t, traces, "with t as not materialized (select * from ops) "+query)
		if want := rows(t, traces, "with t as materialized (select * from ops) "+query); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %.200s, want %.200s", query, fmt.Sprint(got), fmt.Sprint(want))
		}
	}
}

func TestJoinsAreNotQuadratic(t *testing.T) {
	for _, join := range []string{
		"kernels a join ops b on b.id = a.op_id",
		"kernels a join events b using (id)",
		"ops a left join kernels b on b.op_id = a.id",
		"ops a left join ops b on b.parent_id = a.id and b.rank = a.rank",
		"steps a join kernels b on b.step_id = a.id join launches c on c.id = b.launch_id",
		"launches a join kernels b using (file_id, correlation)",
	} {
		var work [2]int
		for i, steps := range []int{2, 6} {
			err := withStatement(t.Context(), simulated(t, steps), "select count(b.name) from "+join, func(stmt *sqlite3.Stmt) error {
				err := stmt.Exec()
				work[i] = stmt.Status(sqlite3.STMTSTATUS_VM_STEP, false)
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		if work[0] < 100 || work[1] > 4*work[0] {
			t.Errorf("%s: three times the rows took %d instructions after %d", join, work[1], work[0])
		}
	}
}

// SQLite gives a GROUP BY the direction of its ORDER BY.
func TestGroupingByColumnsAvoidsTheSorter(t *testing.T) {
	for _, order := range []string{"", "order by 2", "order by 2 desc", "order by name desc"} {
		plan := fmt.Sprint(rows(t, twoRanks(t), "explain query plan select name, count(*) from events group by name "+order))
		if strings.Contains(plan, "GROUP BY") {
			t.Errorf("%s: %s", order, plan)
		}
	}
}

func BenchmarkGroupBy(b *testing.B) {
	traces := simulated(b, 100)
	for b.Loop() {
		rows(b, traces, "select name, count(*), sum(dur_ns) from events group by name")
	}
}

// These rows are several times what SQLite keeps before it writes a temporary file.
func TestLargeSortsStayInMemory(t *testing.T) {
	for _, name := range []string{"SQLITE_TMPDIR", "TMPDIR"} {
		t.Setenv(name, filepath.Join(t.TempDir(), "absent"))
	}
	got := rows(t, nil, `with padded as materialized (select printf('%0300d', value * 7 % 10000) k, value from generate_series(1, 30000))
		select count(*), min(n), max(n), sum(total) from (select count(*) n, sum(value) total from padded group by k)`)
	if want := [][]any{{int64(10000), int64(3), int64(3), int64(30000 * 30001 / 2)}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, err := new(scratchFile).WriteAt([]byte{0}, maxMemory); !errors.Is(explain(err), errTooLarge) {
		t.Errorf("a file past the limit gave %v", err)
	}
}
