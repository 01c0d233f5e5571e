//go:build unix

package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/kinetrace/kinetrace/internal/simulate"
)

func slowRank(ranks int) int { return ranks*2/3 + 1 }

// writeJob simulates a job in which one rank has a slow data loader.
func writeJob(folder string, ranks int) error {
	job := must(simulate.Run(simulate.Config{
		TP: 8, DP: ranks / 8, Steps: 6, Model: simulate.Model{Layers: 2}, Noise: simulate.TypicalNoise(),
		SyncEachStep: true, Detail: simulate.Detail{Shapes: true},
		Faults: []simulate.Fault{{Kind: simulate.SlowDataLoader, Ranks: []int{slowRank(ranks)}, Delay: 20 * time.Millisecond}},
	}))
	check(os.MkdirAll(folder, 0o777))
	packed := must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1)))
	for rank := range ranks {
		check(create(filepath.Join(folder, simulate.FileName(rank)+".zst"), func(w io.Writer) error {
			packed.Reset(w)
			return errors.Join(job.WriteRank(packed, rank), packed.Close())
		}))
	}
	return nil
}

const scalingRanks = 32

// writeLongJob simulates ranks of about 25 MB each, and gzips them.
func writeLongJob(folder string) error {
	job := must(simulate.Run(simulate.Config{
		DP: scalingRanks, Steps: 10, Model: simulate.Model{Layers: 32}, Noise: simulate.TypicalNoise(),
		Detail: simulate.Detail{Stacks: true, Shapes: true, Memory: true},
	}))
	check(os.MkdirAll(folder, 0o777))
	var group sync.WaitGroup
	for rank := range scalingRanks {
		group.Go(func() {
			check(create(filepath.Join(folder, simulate.FileName(rank)+".gz"), func(w io.Writer) error {
				packed := gzip.NewWriter(w)
				return errors.Join(job.WriteRank(packed, rank), packed.Close())
			}))
		})
	}
	group.Wait()
	return nil
}

// ranks shows how a job's cost grows with its ranks, read at once and in shards.
func (b *bench) ranks() {
	heading("A simulated job with one slow data loader; map runs as 4 shards", "Ranks", "`summary` CPU s", "ms a rank", "Peak MB",
		"`map` CPU s", "Stored KB a rank", "`reduce` CPU s", "Peak MB", "Straggler found")
	for _, ranks := range []int{64, 512, 4096} {
		job := b.input(fmt.Sprintf("ranks-%d", ranks), func(path string) []string { return b.child("job", path, strconv.Itoa(ranks)) })
		mapped, stored := b.mapJob(job, 4)
		costs := b.measure(b.kinetrace("summary", job, "--format=csv", "--table=findings"), b.kinetrace("reduce", partsFolder, "--format=csv", "--table=findings"))
		local, reduced := costs[0], costs[1]
		if local == nil || reduced == nil || local.output != reduced.output {
			log.Fatalf("at %d ranks, reduce and summary do not agree", ranks)
		}
		verdict := must(b.run(b.kinetrace("reduce", partsFolder, "--as=stragglers", "--format=csv", "--table=verdict"))).output
		rows := strings.Split(verdict, "\n")
		found := len(rows) == 2 && strings.HasPrefix(rows[1], fmt.Sprintf("%d,dataloader,", slowRank(ranks)))
		fmt.Printf("| %d | %.1f | %.1f | %.0f | %.1f | %.0f | %.2f | %.0f | %t |\n", ranks, local.cpu, local.cpu*1000/float64(ranks), local.megabytes,
			mapped, stored*1000/float64(ranks), reduced.cpu, reduced.megabytes, found)
	}
	long := b.longTrace()
	mapped, stored := b.mapJob(long, 1)
	fmt.Printf("\n`map` of one trace of %.0f MB takes %.2f CPU s, and stores %.0f KB.\n", megabytesOf(long), mapped, stored*1000)
	check(os.RemoveAll(filepath.Join(b.work, partsFolder)))
}

const partsFolder = "parts"

// mapJob maps every shard once, since a second run would skip them.
func (b *bench) mapJob(path string, shards int) (cpu, megabytes float64) {
	parts := filepath.Join(b.work, partsFolder)
	check(os.RemoveAll(parts))
	for shard := range shards {
		cpu += must(b.run(b.kinetrace("map", path, "--shard", fmt.Sprintf("%d/%d", shard, shards), "--work-dir", parts))).cpu
	}
	return cpu, megabytesOf(parts)
}
