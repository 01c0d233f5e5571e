//go:build !linux

package cli

func releaseStartUpPages() {}
