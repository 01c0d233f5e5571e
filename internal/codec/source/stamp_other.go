//go:build !linux && !darwin

package source

import (
	"io/fs"
	"time"
)

// statusOf knows no more than Version does here, so only a new size or modification time shows a change.
func statusOf(info fs.FileInfo) (inode uint64, changed time.Time) { return 0, info.ModTime() }
