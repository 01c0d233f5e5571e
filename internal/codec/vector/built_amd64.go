//go:build !purego

package vector

const isBuilt = true
