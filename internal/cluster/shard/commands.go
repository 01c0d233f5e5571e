package shard

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/engine/job"
)

// Plan divides the traces of a request among shards(files) shards. It writes
// nothing. The caller closes the job, from which the traces can be read.
func Plan(ctx context.Context, s *engine.Session, request engine.Map, shards func(files int) int) (_ *Run, _ *engine.Job, err error) {
	if request.WorkDir == "" {
		return nil, nil, engine.Usagef("--work-dir is empty")
	}
	if _, err := s.DiagnosisOptions(request.Input, request.Peaks); err != nil {
		return nil, nil, err
	}
	j, err := s.Open(ctx, request.Input, engine.OpenOptions{})
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, j.Close())
		}
	}()
	recipe := Recipe{Request: engine.Map{Input: request.Input, Peaks: request.Peaks}}
	recipe.Request.Paths, recipe.Request.Ranks = nil, nil
	if recipe.Build, err = buildStamp(); err != nil {
		return nil, nil, err
	}
	if recipe.SideFiles, err = sideFileVersions(ctx, s, j, request.Peaks); err != nil {
		return nil, nil, err
	}
	run, err := NewRun(j.Job, request.WorkDir, shards(len(j.Files())), recipe)
	return run, j, err
}

// RunMap is the engine's Map plugin.
func RunMap(ctx context.Context, s *engine.Session, request *engine.Map) (*table.Report, error) {
	switch {
	case len(request.Ranks) > 0:
		return nil, engine.Usagef("ranks are known only once every trace is read: pass --rank to reduce")
	case request.Shard < 0 || request.Shard >= request.Shards || request.Shards > MaxShards:
		return nil, engine.Usagef("there is no shard %d of %d", request.Shard, request.Shards)
	}
	options, err := s.DiagnosisOptions(request.Input, request.Peaks)
	if err != nil {
		return nil, err
	}
	run, j, err := Plan(ctx, s, *request, func(int) int { return request.Shards })
	if err != nil {
		return nil, err
	}
	defer j.Close()
	read, err := j.Storing(options)
	if err != nil {
		return nil, err
	}
	mapped, err := Map(ctx, run, request.Shard, read)
	if err != nil {
		return nil, err
	}
	status := "written"
	if mapped.Already {
		status = "skipped"
	}
	report := &table.Report{}
	report.Add("shards", "Shard", table.Text("shard"), table.Count("files"), table.Text("status")).
		Row(fmt.Sprintf("%d/%d", request.Shard, request.Shards), mapped.Files, status)
	return report, nil
}

// Open is the engine's OpenShards plugin.
func Open(ctx context.Context, s *engine.Session, request *engine.Reduce) (engine.Shards, error) {
	build, err := buildStamp()
	if err != nil {
		return nil, err
	}
	run, err := OpenRun(ctx, request.WorkDir, build, job.Options{Jobs: s.Cores, Remote: s.Remote(), Progress: s.Progress})
	if err != nil {
		return nil, err
	}
	shards := stored{run: run, partial: request.Partial}
	j, err := s.From(shards).Open(ctx, shards.Request().Input, engine.OpenOptions{})
	if err != nil {
		return nil, err
	}
	defer j.Close()
	present, _ := sideFileVersions(ctx, s.From(shards), j, shards.Request().Peaks) // like the traces, they need not exist any more
	for _, version := range present {
		if !slices.Contains(run.plan.Recipe.SideFiles, version) {
			return nil, fmt.Errorf("%s: the files of --capture, --annotations, --model or --specs have changed since map ran; run map again", request.WorkDir)
		}
	}
	return shards, nil
}

// stored is a run as the engine reads it.
type stored struct {
	run     *Run
	partial bool
}

func (s stored) Dir() string   { return s.run.plan.Dir }
func (s stored) Job() *job.Job { return s.run.Job }

func (s stored) Request() engine.Map {
	request := s.run.plan.Recipe.Request
	request.Paths = s.run.plan.Paths
	return request
}

func (s stored) Read(ctx context.Context, take func(int, *job.Outcome[engine.Stored])) ([]table.Warning, error) {
	return Read(ctx, s.run, s.partial, take)
}

// sideFileVersions leaves out folders, which reduce may spell otherwise.
func sideFileVersions(ctx context.Context, s *engine.Session, j *engine.Job, peaks engine.Peaks) (versions []string, err error) {
	files, err := j.SideFiles(ctx)
	model, specs := s.PeakFiles(peaks)
	files = append(files, slices.DeleteFunc([]source.File{model, specs}, func(f source.File) bool { return f.Version() == "" })...)
	for _, file := range files {
		versions = append(versions, filepath.Base(file.Path)+" "+file.Version())
	}
	slices.Sort(versions)
	return versions, err
}

// buildStamp is a version that names the source exactly, and so holds across
// architectures, or else a hash of the program.
func buildStamp() (string, error) {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") && !strings.HasSuffix(info.Main.Version, "+dirty") {
		return info.Main.Version, nil
	}
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	program, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer program.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, program)
	return fmt.Sprintf("%x", hash.Sum(nil)[:8]), err
}
