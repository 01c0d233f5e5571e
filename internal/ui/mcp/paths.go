package mcp

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kinetrace/kinetrace/internal/codec/source"
)

var errNoSuchPath = errors.New("no such file or folder among those that may be read")

// locate says what an agent means by a path. What may be read is up to the engine's bounds.
//
// A client starts the server in a folder that the agent may not know, so a
// relative path that names nothing there is tried from each of the server's folders.
func (s *Server) locate(path string) (string, error) {
	const longest = 4096
	switch {
	case path == "-" || source.IsURL(path):
		return "", fmt.Errorf("%.200s: only files on this machine are read, beneath %s; download the traces first", path, s.folderList())
	case len(path) > longest:
		return "", fmt.Errorf("a path has at most %d bytes", longest)
	}
	// Left to the system, outside/name/../../inside would tell whether name exists.
	if strings.Contains(path, "..") {
		path = filepath.Clean(path)
	}
	err := s.bounds.Names(path)
	if err == nil {
		return path, nil
	}
	if !filepath.IsAbs(path) {
		found, errInside := s.findInFolders(path)
		if found != "" {
			return found, nil
		}
		if !s.startsWithin(path) {
			err = errInside
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = errNoSuchPath
	}
	return "", fmt.Errorf("%s: %w", path, err)
}

// findInFolders returns the one thing that a relative path names in the server's folders.
func (s *Server) findInFolders(path string) (_ string, err error) {
	var found []string
	for _, folder := range s.bounds.Folders() {
		inside := folder
		if path != "." {
			inside = source.Resolve(folder, strings.TrimPrefix(path, "./"))
		}
		if errInside := s.bounds.Names(inside); errInside == nil {
			found = append(found, inside)
		} else if err == nil || errors.Is(err, fs.ErrNotExist) {
			err = errInside
		}
	}
	switch len(found) {
	case 0:
		return "", err
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("it could be %s; give one of those", strings.Join(found, " or "))
}

// startsWithin reports whether a relative path, taken from the current folder, passes through one of the server's.
func (s *Server) startsWithin(path string) bool {
	for at := range path {
		if os.IsPathSeparator(path[at]) && s.bounds.Names(path[:at]) == nil {
			return true
		}
	}
	return false
}
