package source

import (
	"io/fs"
	"syscall"
	"time"
)

// statusOf returns a file's inode and its time of change, which no program can set back.
func statusOf(info fs.FileInfo) (inode uint64, changed time.Time) {
	if status, ok := info.Sys().(*syscall.Stat_t); ok {
		return status.Ino, time.Unix(status.Ctimespec.Unix())
	}
	return 0, info.ModTime()
}
