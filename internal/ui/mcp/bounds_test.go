//go:build unix

package mcp

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const outside = "leads outside the folders"

// twoFolders makes the served folder "in", and "in-private" beside it, whose traces have a kernel "secret".
func twoFolders(t *testing.T) *agent {
	t.Chdir(t.TempDir())
	writeFile("in/job/rank0.json", kernelTrace(0, "ours"))
	writeFile("in-private/secret-rank1.json", kernelTrace(1, "secret"))
	writeFile("in-private/config.json", []byte(`{"hidden_size": 4096}`))
	must(0, os.Symlink("../in-private", "in/away"))
	must(0, os.Symlink("../in-private/secret-rank1.json", "in/link.json"))
	return connect(t, serverOf("in"))
}

func TestEveryPathArgumentIsConfined(t *testing.T) {
	a, tried := twoFolders(t), map[string]bool{}
	absolute := must(filepath.Abs("in-private/secret-rank1.json"))
	for _, tool := range append(commandTools(), listingTool()) {
		valid := args{"path": "in/job"}
		for name, value := range map[string]string{"base": "in/job", "sql": "select 1"} {
			if _, ok := tool.parameter(name); ok {
				valid[name] = value
			}
		}
		for _, p := range tool.parameters {
			if !p.isPath {
				continue
			}
			tried[p.name] = true
			for _, path := range []string{absolute, absolute + "-missing", absolute + "/member", "../in-private", "in/away", "away/*.json", "in/link.json", filepath.Dir(absolute) + "/*"} {
				a.refused(outside, tool.name, with(valid, args{p.name: path}))
			}
			a.refused(errNoSuchPath.Error(), tool.name, with(valid, args{p.name: "in/../in-private"}))
			for _, path := range []string{"-", "s3://bucket/key"} {
				a.refused("only files on this machine", tool.name, with(valid, args{p.name: path}))
			}
		}
	}
	if len(tried) != 6 {
		t.Errorf("tried %v", tried)
	}
}

func TestADetourTellsNothingOfWhatIsOutside(t *testing.T) {
	a := twoFolders(t)
	for _, name := range []string{"in-private", "absent"} {
		a.call("kernels", args{"path": name + "/../in/job"})
	}

	// To the system this path is "in". Joined with a name, it would be the folder above.
	writeFile("in/deep/er/x", nil)
	writeFile("in/t.trace.json", kernelTrace(0, "ours"))
	writeFile("t.trace.json", kernelTrace(0, "secret"))
	must(0, os.Symlink("deep/er", "in/down"))
	if rows := a.call(listingName, args{"path": "in/down/../.."}).Tables["traces"]; slices.ContainsFunc(rows, func(r row) bool { return r["path"] == "t.trace.json" }) {
		t.Error(rows)
	}
}

func TestLinksInsideAFolderAreNotFollowedOut(t *testing.T) {
	a := twoFolders(t)
	must(0, os.Symlink("../link.json", "in/job/rank1.json"))
	must(0, os.Symlink("../away", "in/job/more"))
	for _, path := range []string{"in", "in/job", "in/job/*", "in/*/*.json"} {
		r := a.call("kernels", args{"path": path})
		if strings.Contains(r.text, "secret") || !strings.Contains(r.text, "ours") || !strings.Contains(r.text, outside) {
			t.Errorf("%s: %s", path, r.text)
		}
	}
	if text := a.call(listingName, nil).text; strings.Contains(text, "secret") || strings.Contains(text, "rank1") {
		t.Error(text)
	}
}

func TestALinkTellsNothingOfItsTargetOutside(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile("in/job/rank0.json", kernelTrace(0, "ours"))
	for link, target := range map[string]string{
		"in/job/rank1.json": "../../private/t.json", "in/absolute.json": must(filepath.Abs("private/t.json")),
		"in/chain.json": "job/rank1.json", "in/away": "../private", "in/job/capture_traces": "../away",
		"in/stale.json": "job/deleted.json", "in/loop.json": "loop.json",
	} {
		must(0, os.Symlink(target, link))
	}
	a := connect(t, serverOf("in"))
	answers := func() map[string]string {
		texts := map[string]string{}
		for _, path := range []string{"in", "in/job", "in/job/*", "in/*/t.json", "in/job/rank1.json", "job/rank1.json", "in/job/rank1.json/x",
			"in/absolute.json", "in/chain.json", "in/away", "in/away/", "in/away/t.json", "in/away/*"} {
			for _, tool := range []string{"kernels", listingName} {
				texts[tool+" "+path], _ = a.try(tool, args{"path": path})
			}
		}
		return texts
	}
	dangling := answers()
	writeFile("private/t.json", kernelTrace(1, "secret"))
	for call, text := range answers() {
		if text != dangling[call] {
			t.Errorf("%s answers\n%s\nbut without the target\n%s", call, text, dangling[call])
		}
	}
	a.refused(errNoSuchPath.Error(), "kernels", args{"path": "in/stale.json"})
	a.refused("too many links", "kernels", args{"path": "in/loop.json"})
}

func TestSideFilesAreConfined(t *testing.T) {
	a := twoFolders(t)
	writeFile("in-private/labels.json", []byte(`{"4294967297": ["secret"]}`))
	writeFile("in/graphed/t.json", []byte(`[{"ph":"X","cat":"cuda_runtime","name":"cudaGraphLaunch","pid":9,"tid":9,"ts":1,"dur":1,"args":{"correlation":1}},
{"ph":"X","cat":"kernel","name":"k","pid":0,"tid":7,"ts":5,"dur":1,"args":{"device":0,"stream":7,"correlation":1,"graph node id":4294967297}}]`))
	for link, target := range map[string]string{
		"in/model/config.json": "config.json", "in/labels/kernel_annotations.json": "labels.json",
		"in/graphed/capture_traces/graph_capture_rank0.json": "secret-rank1.json",
	} {
		must(0, os.MkdirAll(filepath.Dir(link), 0o755))
		must(0, os.Symlink(must(filepath.Abs("in-private/"+target)), link))
	}
	a.refused(outside, "roofline", args{"path": "in/job", "model": "in/model"})
	a.refused(outside, "ops", args{"path": "in/graphed/t.json", "annotations": "in/labels"})
	a.refused(outside, "ops", args{"path": "in/job", "capture": "in/graphed/capture_traces"})
	if r := a.call("ops", args{"path": "in/graphed/t.json"}); !strings.Contains(r.text, outside) {
		t.Errorf("the capture beside the trace: %+v", r.Warnings)
	}
}

func TestArchivesAreReadButNotTheirLinks(t *testing.T) {
	a := twoFolders(t)
	var packed bytes.Buffer
	w, trace := tar.NewWriter(&packed), kernelTrace(0, "ours")
	must(0, w.WriteHeader(&tar.Header{Name: "rank1.json", Typeflag: tar.TypeSymlink, Linkname: must(filepath.Abs("in-private/secret-rank1.json"))}))
	must(0, w.WriteHeader(&tar.Header{Name: "rank0.json", Size: int64(len(trace))}))
	must(w.Write(trace))
	must(0, w.Close())
	writeFile("in/job.tar", packed.Bytes())
	for _, path := range []string{"in/job.tar", "job.tar/rank0.json"} {
		if rows := a.call("kernels", args{"path": path}).Tables["kernels"]; len(rows) != 1 || rows[0]["name"] != "ours" {
			t.Errorf("%s: %v", path, rows)
		}
	}
	a.refused(errNoSuchPath.Error(), "kernels", args{"path": "in/job.tar/../../in-private/secret-rank1.json"})
}

func TestAPipeIsNotWaitedFor(t *testing.T) {
	a := twoFolders(t)
	must(0, syscall.Mkfifo("in/pipe.json", 0o644))
	a.refused("only files are read", "summary", args{"path": "in/pipe.json"})
	a.refused("only files are read", "summary", args{"path": "in/job", "specs": "in/pipe.json"})
}

func TestSQLReachesNoFile(t *testing.T) {
	a := twoFolders(t)
	files := func() (paths []string) {
		must(0, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
			paths = append(paths, path)
			return err
		}))
		return paths
	}
	before := files()
	for _, sql := range []string{
		"attach 'in/new.db' as other", "vacuum into 'in/copy.db'", "create table t(x)", "pragma temp_store_directory = 'in'",
		"select 1; vacuum into 'in/copy.db'", "select readfile('in-private/config.json')", "select writefile('in/x', 'x')",
		"select * from fsdir('in-private')", "select load_extension('in/x')",
	} {
		if text, failed := a.try("query", args{"path": "in/job", "sql": sql}); !failed {
			t.Errorf("%s: %s", sql, text)
		}
	}
	if after := files(); !reflect.DeepEqual(before, after) {
		t.Errorf("%q became %q", before, after)
	}
}

func TestRelativePathsAreFoundInTheFolders(t *testing.T) {
	root := t.TempDir()
	t.Chdir(t.TempDir())
	writeFile(root+"/a/run/t.json", kernelTrace(0, "a"))
	writeFile(root+"/b/run/t.json", kernelTrace(0, "b"))
	writeFile(root+"/b/other/t.json", kernelTrace(0, "other"))
	a := connect(t, serverOf(root+"/a", root+"/b"))
	if r := a.call("kernels", args{"path": "./other"}); r.Tables["kernels"][0]["name"] != "other" || !strings.Contains(r.text, `/b/other."`) {
		t.Error(r.text)
	}
	a.refused("give one of those", "kernels", args{"path": "run"})

	// A folder that is removed and made again, as by a script that records, is still served.
	must(0, os.RemoveAll(root+"/a"))
	writeFile(root+"/a/new.json", kernelTrace(0, "new"))
	a.call("kernels", args{"path": "new.json"})
}
