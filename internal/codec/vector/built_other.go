//go:build !amd64 || purego

package vector

const isBuilt = false
