package source

import (
	"fmt"
	"time"
)

// Stamp is a stricter Version, which holds only on this machine. It also changes
// if the file is replaced by one of the same size and time, as cp -p, rsync, tar
// and a link that is pointed elsewhere can do. Take it before reading the file.
func (f File) Stamp() string {
	if f.info == nil || f.version == "" {
		return f.version
	}
	inode, changed := statusOf(f.info)
	return fmt.Sprint(f.version, " ", inode, settled(changed, time.Now()).UnixNano())
}

// settled returns now for as long as another change could get the same time. Lustre
// and some NFS servers keep whole seconds, and FAT keeps every other one.
func settled(changed, now time.Time) time.Time {
	if changed.Nanosecond() == 0 && now.Sub(changed).Abs() <= 2*time.Second {
		return now
	}
	return changed
}
