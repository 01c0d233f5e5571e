//go:build !linux

package list

func preferHugePages[T any]([]T) {}
