//go:build !linux

package cli

func askForHugePages() {}

func hasAddressesToSpare() bool { return false }
