package shard

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/engine/job"
)

// Read passes take what Map stored of each file, with the file's position in the
// job. A shard with no usable result is an error, or a warning if partial is set.
func Read[T any](ctx context.Context, r *Run, partial bool, take func(int, *job.Outcome[T])) ([]table.Warning, error) {
	files, err := r.dir.List(ctx)
	if err != nil {
		return nil, err
	}
	decompressor, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer decompressor.Close()
	missing, traces := missingShards{}, 0
	for shard := range r.plan.Shards {
		p, err := r.readPart(ctx, files, shard)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			missing[err.Error()] = append(missing[err.Error()], shard)
		} else if partial || len(missing) == 0 {
			from, to := r.span(shard)
			if err = decompressor.Reset(bytes.NewReader(p.Records)); err == nil {
				err = decodeRecords(gob.NewDecoder(decompressor), to-from, func(position int, o *job.Outcome[T]) {
					if o.Err == nil {
						traces++
					}
					take(from+position, o)
				})
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w; delete it and run map again", files[r.partName(shard)].Path, err)
			}
		}
	}
	if n := len(missing.all()); n > 0 && (!partial || n == r.plan.Shards) {
		return nil, r.missingError(missing, files)
	}
	if traces == 0 && len(missing) > 0 {
		return nil, fmt.Errorf("%s: %s, and the others hold no usable trace; run map for those", r.dir.Path, missing.describe(r.plan.Shards))
	}
	return slices.Concat(r.missingWarnings(missing), r.warnings), nil
}

func decodeRecords[T any](decoder *gob.Decoder, count int, take func(int, *job.Outcome[T])) error {
	for range count {
		var rec record[T]
		if err := decoder.Decode(&rec); err != nil {
			return err
		}
		if rec.Position < 0 || rec.Position >= count || (rec.Meta == nil) == (rec.Err == "") {
			return errForeign
		}
		o := &job.Outcome[T]{Value: rec.Value, Meta: rec.Meta, Skipped: rec.Skipped}
		if rec.Err != "" {
			o.Err = errors.New(rec.Err)
		}
		take(rec.Position, o)
	}
	return nil
}

// missingShards lists shards by why they cannot be used.
type missingShards map[string][]int

func (m missingShards) all() []int {
	return slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(m))...)))
}

func (m missingShards) describe(of int) string {
	all := m.all()
	text := fmt.Appendf(nil, "no result for %d of %s: %s", len(all), table.Plural(of, "shard"), table.FormatNumbers(all))
	for _, reason := range slices.Sorted(maps.Keys(m)) {
		if reason != errAbsent.Error() {
			text = fmt.Appendf(text, " (%s: %s)", table.FormatNumbers(m[reason]), reason)
		}
	}
	return string(text)
}

func (r *Run) missingError(missing missingShards, files map[string]source.File) error {
	all := missing.all()
	text := fmt.Sprintf("%s: %s; run map with --shard %d/%d", r.dir.Path, missing.describe(r.plan.Shards), all[0], r.plan.Shards)
	if len(all) > 1 {
		text += " and so on"
	}
	if len(all) < r.plan.Shards {
		text += ", or pass --partial to go without"
	}
	foreign := 0
	for name := range files {
		if name != planName && !strings.HasPrefix(name, r.stamp) {
			foreign++
		}
	}
	if foreign > 0 {
		text += fmt.Sprintf("; ignored %s made from other files, options, N or build than the latest map (any file that appears among the traces, even a log, starts another run)", table.Plural(foreign, "result"))
	}
	return errors.New(text)
}

func (r *Run) missingWarnings(missing missingShards) []table.Warning {
	if len(missing) == 0 {
		return nil
	}
	var paths []string
	for _, shard := range missing.all() {
		from, to := r.span(shard)
		for _, in := range r.plan.Inputs[from:to] {
			paths = append(paths, in.Path)
		}
	}
	message := missing.describe(r.plan.Shards)
	if len(paths) > 0 {
		message += "; left out " + job.ListPaths(paths)
	}
	return []table.Warning{{Code: "missing_shards", Message: message}}
}
