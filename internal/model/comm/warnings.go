package comm

import (
	"fmt"

	"github.com/kinetrace/kinetrace/internal/base/table"
)

// Warnings returns the reasons to doubt the match.
func (r *Result) Warnings() []table.Warning {
	var report table.Report
	if len(r.Ranks) == 1 && r.WorldSize > 1 && len(r.Collectives) > 0 {
		report.Warnf("missing_ranks", "only rank %d of %d was read; the other ranks' traces are needed to separate waiting from transfer time", r.Ranks[0].Rank, r.WorldSize)
	}
	if r.Unmatched > 0 {
		report.Warnf("unmatched_collectives", "%s of %s (%s) have no matching call on another rank: the traces cover different times, or lost events",
			table.FormatCount(r.Unmatched), table.Plural(r.Calls, "call"), table.FormatShare(r.Unmatched, r.Calls))
	}
	if r.Unpaired > 0 {
		report.Warnf("unpaired_messages", "%s of %s sends and receives (%s) have no matching call: the traces cover different times, lost events, "+
			"or do not name the other rank, which record_shapes=True records", table.FormatCount(r.Unpaired), table.FormatCount(r.Messages), table.FormatShare(r.Unpaired, r.Messages))
	}
	if len(r.Guessed) > 0 {
		report.Warnf("uncertain_match", "the calls of %s could be aligned with the others' in more than one way; the closest match in time was used", NameRanks(r.Guessed))
	}
	inferred, apart, placed := 0, 0, 0
	for _, c := range r.Collectives {
		if c.Method == Inferred && len(c.Parts) > 1 {
			inferred++
			if c.Group.Name != "" {
				placed++
			}
			if c.Kind.synchronises() && !c.Together && !c.Last.Form.MayReturnEarly {
				apart++
			}
		}
	}
	if inferred > 0 {
		message := fmt.Sprintf("the traces name no process group for %s; they were matched by order and kernel name", table.Plural(inferred, "collective"))
		switch placed {
		case 0:
			message += " as if all ranks of a stage took part"
		case inferred:
			message += ", and assigned to the known group whose ranks finish them together"
		default:
			message += fmt.Sprintf("; %s were assigned to the known group whose ranks finish them together, and the rest to all ranks of a stage", table.FormatCount(placed))
		}
		if apart > 0 {
			message += fmt.Sprintf("; %s of them do not finish together, so the job probably has several groups; these are not split into transfer and wait", table.FormatCount(apart))
		}
		report.Warnf("inferred_collectives", "%s", message)
	}
	return report.Warnings
}

// NameRanks writes ascending ranks as "rank 3" or "ranks 0-7".
func NameRanks(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprint("rank ", ranks[0])
	}
	return "ranks " + table.FormatNumbers(ranks)
}
