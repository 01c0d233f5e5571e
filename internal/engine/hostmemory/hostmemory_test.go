package hostmemory

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestRoomInControlGroups(t *testing.T) {
	const v1, v2, noLimit = "sys/fs/cgroup/memory/", "sys/fs/cgroup/", "9223372036854771712\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"not Linux": {nil, math.MaxInt64},
		"no limit": {map[string]string{
			"proc/self/cgroup": "4:memory:/a\n0::/a\n", v1 + "a/memory.limit_in_bytes": noLimit, v2 + "a/memory.max": "max\n",
		}, math.MaxInt64},
		"Slurm on version 2, where other steps have used part of the job's limit": {map[string]string{
			"proc/self/cgroup":                    "0::/job_7/step_0/task_0\n",
			v2 + "job_7/memory.max":               "1000\n",
			v2 + "job_7/memory.current":           "950\n",
			v2 + "job_7/memory.stat":              "anon 600\nfile 300\ninactive_file 200\nactive_file 100\nslab_reclaimable 50\n",
			v2 + "job_7/step_0/memory.max":        "800\n",
			v2 + "job_7/step_0/memory.current":    "50\n",
			v2 + "job_7/step_0/task_0/memory.max": "max\n",
		}, 400},
		"Slurm on version 1": {map[string]string{
			"proc/self/cgroup":                              "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7/step_0\n",
			v1 + "other/memory.limit_in_bytes":              "1\n",
			v1 + "slurm/job_7/memory.limit_in_bytes":        "1000\n",
			v1 + "slurm/job_7/memory.usage_in_bytes":        "700\n",
			v1 + "slurm/job_7/memory.stat":                  "inactive_file 0\ntotal_inactive_file 500\n",
			v1 + "slurm/job_7/step_0/memory.limit_in_bytes": noLimit,
		}, 800},
		"a container that sees the host's path": {map[string]string{
			"proc/self/cgroup": "4:memory:/docker/0a1b\n", v1 + "memory.limit_in_bytes": "512\n", v1 + "memory.usage_in_bytes": "12\n",
		}, 500},
		"a login session over its soft limit": {map[string]string{
			"proc/self/cgroup":           "0::/user.slice/session.scope\n",
			v2 + "user.slice/memory.max": "1000\n", v2 + "user.slice/memory.high": "500\n", v2 + "user.slice/memory.current": "600\n",
		}, 0},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := cgroupRoom(root); got != c.want {
			t.Errorf("%s: room is %d, want %d", name, got, c.want)
		}
	}
}
