package source

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// No member of an archive is ever written under its name. It is read in place or
// from a spool, and its name is only a label.

// The limits of an archive, together with those inside it. Its ratio is limited
// as a compressed file's is.
const (
	maxMembers     = 100_000
	maxArchiveGiB  = 256
	maxMemberBytes = 4096 // of a name
)

// IsArchive reports whether a file that starts with head is a zip or a tar archive.
func IsArchive(head []byte) bool {
	return isTar(head) || isZip(head) && !isTorchSave(head)
}

// HasArchiveName tells archives from other files in their formats, such as .npz and .whl.
func HasArchiveName(name string) bool {
	return slices.Contains([]string{".zip", ".tar", ".tgz", ".tzst"}, Suffix(name))
}

// Suffix returns a file's suffix in lower case, without that of its compression.
func Suffix(name string) string {
	return filepath.Ext(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".zst"))
}

// An allowance is what an archive, and those inside it, have used of the limits.
type allowance struct {
	stored, unpacked int64
	members          int
	events           atomic.Int64
}

// take counts a member by the size that the archive declares, which its reader enforces.
func (a *allowance) take(name string, size uint64) error {
	a.members++
	a.unpacked += int64(min(size, maxArchiveGiB<<31))
	var excess string
	switch {
	case a.members > maxMembers:
		excess = fmt.Sprintf("has more than %d members", maxMembers)
	case len(name) > maxMemberBytes:
		excess = fmt.Sprintf("has a name of more than %d bytes", maxMemberBytes)
	case a.unpacked > maxArchiveGiB<<30:
		excess = fmt.Sprintf("holds more than %d GiB", maxArchiveGiB)
	case a.unpacked > ratioFreeMiB<<20 && a.unpacked/maxRatio > a.stored:
		excess = fmt.Sprintf("expands more than %d times", maxRatio)
	default:
		return nil
	}
	return fmt.Errorf("%w: the archive %s; if it is genuine, unpack it and pass the folder", ErrLimit, excess)
}

// A member is an entry of an archive other than a folder.
type member struct {
	name     string
	size     int64
	modified time.Time
	open     func() (content, error)
}

func failing(err error) func() (content, error) {
	return func() (content, error) { return content{}, err }
}

var (
	errNoFile     = &ForeignError{"link or device", "in an archive only files are read; to pack what links lead to, use tar -h, or zip without -y"}
	errOutside    = errors.New("its name leads out of the archive, so it was not read; pack the traces from inside their folder")
	errSuperseded = errors.New("a later member of the archive has the same name, and takes its place")
)

// Unarchive returns the members of an archive. One that cannot be read is a file
// whose Open fails, as in a folder. Naming the archive in an error is left to the caller.
func Unarchive(ctx context.Context, f File, t *Temp) ([]File, error) {
	stream, head, err := f.openText()
	if err != nil {
		return nil, err
	}
	if err := t.hold(stream); err != nil { // members may be read in place
		return nil, err
	}
	if f.allowance == nil {
		f.allowance = &allowance{stored: f.Size}
	}
	read := t.readZip
	if isTar(head) {
		read = t.readTar
	}
	members, err := read(ctx, f, stream)
	if err != nil {
		return nil, err
	}
	files := f.withMembers(members)
	if len(files) == 0 {
		return nil, errors.New("the archive holds no files")
	}
	return files, nil
}

// withMembers gives each member a path of its own below f's.
func (f File) withMembers(members []member) (files []File) {
	f.tree = &Tree{files: map[string]File{}, entries: map[string][]string{}}
	repeats := map[string]int{}
	for _, m := range slices.Backward(members) {
		name, isInside := cleanMemberName(m.name)
		if slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return part == "__MACOSX" || isScratch(part) }) {
			continue
		}
		for wanted := name; repeats[name] > 0; repeats[wanted]++ {
			name, m.open = fmt.Sprintf("%s~%d", wanted, repeats[wanted]), failing(errSuperseded)
		}
		repeats[name]++
		if !isInside {
			m.open = failing(errOutside)
		}
		file := f.inner(name, m.size, m.open)
		file.modified = m.modified
		f.tree.add(file)
		files = append(files, file)
	}
	slices.SortFunc(files, func(a, b File) int { return compareNatural(a.Path, b.Path) })
	return files
}

// cleanMemberName returns a name that stays below any folder, and whether the
// member's own did. Copies in an output folder are named after it.
func cleanMemberName(name string) (clean string, isInside bool) {
	name = path.Clean(strings.ReplaceAll(name, `\`, "/"))
	hasDrive := len(name) > 2 && name[1:3] == ":/"
	if name != "." && !hasDrive && filepath.IsLocal(filepath.FromSlash(name)) {
		return name, true
	}
	return "(outside)/_" + strings.NewReplacer("/", "_", ":", "_").Replace(name), false
}
