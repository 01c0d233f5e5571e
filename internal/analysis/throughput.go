package analysis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Throughput is how fast a server's steps get through tokens. It is of one
// rank's batches: the ranks of a tensor-parallel server share theirs, so adding
// ranks up would count each token several times. What is unknown is 0.
type Throughput struct {
	TokensPerS float64
	// LeastTokensPerS gives each decoding request one token a step. It is set
	// where drafts may have made that more.
	LeastTokensPerS float64
	PerToken        TokenTimes
	HeldUp          bool // some of those times include prefill steps
}

// TokenTimes are how long a decoding request waits from one output token to the next.
type TokenTimes struct{ Mean, Median, P99, Most int64 }

// A wait is one that several tokens had.
type wait struct{ time, tokens int64 }

type rate struct{ tokens, time int64 }

func (r *rate) add(tokens int, time int64) { r.tokens, r.time = r.tokens+int64(tokens), r.time+time }

func (r rate) perSecond() float64 {
	if r.time == 0 {
		return 0
	}
	return float64(r.tokens) * 1e9 / float64(r.time)
}

// ThroughputOf measures some steps of one phase, from any ranks.
func ThroughputOf(steps []*index.StepInfo) Throughput {
	var known, least rate
	var waits []wait
	heldUp := false
	for _, s := range steps {
		batch, time := s.Batch, s.Window.Length()
		switch {
		case batch.YieldsOneTokenEach() || batch.Decode.Requests == 0:
			if batch.Tokens > 0 {
				known.add(batch.Tokens, time)
			}
		case batch.Prefill.Requests == 0:
			least.add(batch.Requests, time)
		}
		if batch.YieldsOneTokenEach() && !batch.Pipelined {
			waits = append(waits, wait{time, int64(batch.Decode.Requests - s.Held.Requests)}, wait{time + s.Held.Time, int64(s.Held.Requests)})
			heldUp = heldUp || s.Held.Requests > 0
		}
	}
	t := Throughput{TokensPerS: known.perSecond(), PerToken: tokenTimes(waits), HeldUp: heldUp}
	if t.TokensPerS == 0 {
		t.LeastTokensPerS = least.perSecond()
	}
	return t
}

// tokenTimes takes nearest-rank percentiles over tokens.
func tokenTimes(waits []wait) TokenTimes {
	waits = slices.DeleteFunc(waits, func(w wait) bool { return w.tokens <= 0 })
	if len(waits) == 0 {
		return TokenTimes{}
	}
	slices.SortFunc(waits, func(a, b wait) int { return cmp.Compare(a.time, b.time) })
	var tokens int64
	var total float64
	for _, w := range waits {
		tokens, total = tokens+w.tokens, total+float64(w.time)*float64(w.tokens)
	}
	percentile := func(percent int64) int64 {
		at, passed := 0, waits[0].tokens
		for ; 100*passed < percent*tokens; passed += waits[at].tokens {
			at++
		}
		return waits[at].time
	}
	return TokenTimes{int64(total / float64(tokens)), percentile(50), percentile(99), percentile(100)}
}

// ThroughputColumns are those of Throughput.Cells.
func ThroughputColumns() []table.Column {
	return []table.Column{
		table.Float("tokens_per_s").As("tokens/s"), table.Float("min_tokens_per_s").As("at least").Optional(),
		table.Duration("tpot_us").As("per output token"), table.Duration("tpot_median_us").As("median").Optional(),
		table.Duration("tpot_p99_us").As("p99"), table.Duration("tpot_max_us").Hidden(),
	}
}

// Cells leaves out what is unknown.
func (t Throughput) Cells() []any {
	p := t.PerToken
	return []any{
		table.NonZero(t.TokensPerS), table.NonZero(t.LeastTokensPerS),
		table.NonZero(p.Mean), table.NonZero(p.Median), table.NonZero(p.P99), table.NonZero(p.Most),
	}
}

// Sentence says what is known of steps of a phase, or is "".
func (t Throughput) Sentence(phase event.BatchPhase) string {
	perSecond := func(rate float64) string {
		if rate < 100 {
			return fmt.Sprintf("%.1f tokens per second", rate)
		}
		return table.FormatCount(int(rate+0.5)) + " tokens per second"
	}
	perToken := "per output token"
	if t.HeldUp {
		perToken += ", including waits for prefill"
	}
	switch {
	case t.PerToken.Mean > 0 && t.TokensPerS > 0:
		return fmt.Sprintf("That is %s, and %s %s (p99 %s).", perSecond(t.TokensPerS), table.FormatDuration(t.PerToken.Mean), perToken, table.FormatDuration(t.PerToken.P99))
	case t.TokensPerS > 0:
		return "That is " + perSecond(t.TokensPerS) + "."
	case t.LeastTokensPerS > 0 && phase == event.Speculative:
		return "That is at least " + perSecond(t.LeastTokensPerS) + "; the trace does not record how many draft tokens were accepted."
	case t.LeastTokensPerS > 0:
		return "That is " + perSecond(t.LeastTokensPerS) + " if each request gets one token per step; the trace has no token counts."
	}
	return ""
}
