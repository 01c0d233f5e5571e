package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	clientTimeout    = 2 * time.Minute // Slurm's clients retry at length
	defaultArraySize = 1001
)

// Check reports whether Slurm's clients are installed.
func Check() error {
	for _, client := range []string{"sbatch", "squeue", "scancel"} {
		if _, err := exec.LookPath(client); err != nil {
			return fmt.Errorf("%s is not on the PATH: run this where Slurm's commands work, or remove --slurm", client)
		}
	}
	return nil
}

// call runs one of Slurm's clients and returns what it prints.
func call(ctx context.Context, stdin string, command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, clientTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = strings.NewReader(stdin), &stderr, time.Second
	// A user's default filters would hide our jobs, and these settings outrank the script's.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return slices.ContainsFunc([]string{"SQUEUE_", "SCANCEL_", "SBATCH_ARRAY_INX=", "SBATCH_JOB_NAME=", "SBATCH_WAIT="},
			func(prefix string) bool { return strings.HasPrefix(v, prefix) })
	})
	out, err := cmd.Output()
	switch {
	case err != nil && ctx.Err() != nil:
		return "", fmt.Errorf("%s gave no answer: %w", command[0], ctx.Err())
	case err != nil:
		said := strings.TrimPrefix(strings.TrimSpace(stderr.String()), command[0]+": ")
		return "", fmt.Errorf("%s: %s", command[0], cmp.Or(said, err.Error()))
	}
	return string(out), nil
}

// ask calls a client other than sbatch. clusters is a value of --clusters, or ""
// for the local cluster.
func ask(ctx context.Context, clusters, client string, args ...string) (string, error) {
	command := []string{client}
	if clusters != "" {
		command = append(command, "--clusters="+clusters)
	}
	return call(ctx, "", append(command, args...)...)
}

// sizeLimit returns the most tasks that an array may have, wherever it may go.
func (a *Array) sizeLimit(ctx context.Context) (int, error) {
	var limits []int
	for cluster := range strings.SplitSeq(a.clusters(), ",") { // scontrol takes one at a time
		limits = append(limits, sizeLimitOf(ctx, cluster))
	}
	if slices.Min(limits) == 0 {
		return 0, errors.New("this cluster allows no job arrays (MaxArraySize is 0): run map for each shard yourself, then reduce")
	}
	return slices.Min(limits), nil
}

func sizeLimitOf(ctx context.Context, cluster string) int {
	// Some sites keep the settings private, and sbatch will report any real fault.
	config, _ := ask(ctx, cluster, "scontrol", "show", "config")
	var limits []int
	for _, match := range regexp.MustCompile(`(?m)(?:^MaxArraySize\s*=\s*|max_array_tasks=)(\d+)`).FindAllStringSubmatch(config, -1) {
		limit, _ := strconv.Atoi(match[1])
		limits = append(limits, limit)
	}
	if len(limits) == 0 {
		return defaultArraySize
	}
	return slices.Min(limits)
}

// submit returns the id of a new array, and the cluster that took it if sbatch
// names one. It is not interrupted, since a job whose id was lost could not be
// cancelled.
func (a *Array) submit(ctx context.Context, shards []int) (id, cluster string, err error) {
	if err := os.MkdirAll(a.Logs, 0o777); err != nil {
		return "", "", fmt.Errorf("make the folder for the tasks' logs: %w", err)
	}
	out, err := call(context.WithoutCancel(ctx), a.Script(shards), a.Sbatch()...)
	if err != nil && strings.Contains(err.Error(), "MaxSubmitJob") {
		return "", "", fmt.Errorf("%w; each of the %d tasks counts as a job, so give fewer --shards", err, len(shards))
	}
	if err != nil {
		return "", "", err
	}
	// A site's wrapper may print a banner first.
	match := regexp.MustCompile(`(?m)^(\d+)(?:;(\S+))?$`).FindStringSubmatch(out)
	if match == nil {
		return "", "", fmt.Errorf("sbatch printed no job id, but %q", out)
	}
	return match[1], match[2], nil
}

// A queue is the tasks that have yet to end.
type queue struct {
	jobs             []string
	running, waiting int
	reason           string // why the first waits
}

// queue finds the array's tasks by its name, and by id, if there is one, in case
// the user or the site has renamed it.
func (a *Array) queue(ctx context.Context, clusters, id string) (q queue, err error) {
	out, err := ask(ctx, clusters, "squeue", "--noheader", "--all", "--array", "--user="+strconv.Itoa(os.Getuid()), "--format=%F|%T|%r|%j")
	for line := range strings.Lines(out) {
		fields := strings.SplitN(strings.TrimSpace(line), "|", 4)
		if len(fields) < 4 {
			continue // such as "CLUSTER: name"
		}
		job, state, reason, name := fields[0], fields[1], fields[2], fields[3]
		if name != a.Name && job != id {
			continue
		}
		if !slices.Contains(q.jobs, job) {
			q.jobs = append(q.jobs, job)
		}
		if state != "PENDING" {
			q.running++
			continue
		}
		q.waiting++
		if reason != "None" {
			q.reason = cmp.Or(q.reason, reason)
		}
	}
	return q, err
}

// cancelArgs returns scancel's arguments for these jobs. Each cluster numbers its
// own jobs, so among several the name must match as well.
func (a *Array) cancelArgs(clusters string, jobs []string) []string {
	if clusters == "all" || strings.Contains(clusters, ",") {
		return append([]string{"--name=" + a.Name}, jobs...)
	}
	return jobs
}
