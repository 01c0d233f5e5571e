package cli

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

func addWorkloadFlags(cmd *cobra.Command, w *engine.Workload) {
	cmd.Flags().Var((*amount)(&w.FLOPs), "flops-per-step", "report MFU, given that the whole job does `N` FLOPs for each optimizer step, as in 1.2e14 or 120T")
	cmd.Flags().Var((*amount)(&w.Tokens), "tokens-per-step", "report tokens per second, given that the whole job processes `N` tokens for each optimizer step, as in 131072 or 4M")
}

// An amount is a flag's positive number, as people write large ones.
type amount float64

var amountPattern = regexp.MustCompile(`^((?:[1-9]\d{0,2}(?:[,_]\d{3})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?) ?([a-zA-Z]*)$`)

// A lower-case m is a million too: there are no thousandths of a token.
var amountUnits = map[string]float64{"": 1, "k": 1e3, "m": 1e6, "b": 1e9, "g": 1e9, "t": 1e12, "p": 1e15, "e": 1e18, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}

func (a *amount) Set(text string) error {
	if parts := amountPattern.FindStringSubmatch(strings.TrimSpace(text)); parts != nil && parts[2] != "e" {
		number, err := strconv.ParseFloat(strings.NewReplacer(",", "", "_", "").Replace(parts[1]), 64)
		if number *= amountUnits[strings.ToLower(parts[2])]; err == nil && number >= 1 && !math.IsInf(number, 0) {
			*a = amount(number)
			return nil
		}
	}
	return errors.New("want a number of 1 or more, such as 131072, 131,072, 1.2e14, 4M (4,000,000) or 4Mi (4,194,304)")
}

func (a *amount) String() string {
	if *a == 0 {
		return ""
	}
	return strconv.FormatFloat(float64(*a), 'g', -1, 64)
}

func (*amount) Type() string { return "number" }
