// Package browsertests drives the page in headless Chromium and Firefox, as the
// file that report writes and as view serves it. It is a module of its own, so
// that users of the library never inherit its dependencies.
package browsertests

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience bounds every wait. It is long because CI machines stall, and only a failing test uses it up.
var patience = 2 * time.Minute

var (
	kinetrace   = flag.String("kinetrace", "", "test this `binary` (default: build one)")
	onlyBrowser = flag.String("browser", "", "test only in the browser of this `name`: chromium or firefox")
	everyPair   = flag.Bool("every", false, "test both forms in both browsers, which takes twice as long")
	scratch     string
	atExit      []func() // run last to first
	atExitMu    sync.Mutex
)

func onExit(action func()) {
	atExitMu.Lock()
	defer atExitMu.Unlock()
	atExit = append(atExit, action)
}

func TestMain(m *testing.M) {
	flag.DurationVar(&patience, "patience", patience, "give up on a page after this `time`")
	flag.Parse()
	var err error
	if scratch, err = os.MkdirTemp("", "browsertests"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	m.Run()
	for i := range atExit {
		atExit[len(atExit)-1-i]()
	}
}

var binary = sync.OnceValues(func() (string, error) {
	if *kinetrace != "" {
		return *kinetrace, nil
	}
	path := filepath.Join(scratch, "kinetrace")
	if out, err := exec.Command("go", "build", "-C", "..", "-o", path, "./cmd/kinetrace").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build: %w\n%s", err, out)
	}
	return path, nil
})

// A browser is started by the first test that needs it, and serves all the others.
type browser struct {
	name     string
	programs []string // the first that is on the PATH starts it
	start    func(program string) (*session, error)

	once    sync.Once
	session *session
	err     error
}

var browsers = []*browser{
	{name: "chromium", programs: []string{"chromedriver"}, start: startChromium},
	{name: "firefox", programs: []string{"firefox-esr", "firefox"}, start: startFirefox},
}

func (b *browser) connection(t *testing.T) *session {
	t.Helper()
	for _, program := range b.programs {
		if _, err := exec.LookPath(program); err == nil {
			b.once.Do(func() { b.session, b.err = b.start(program) })
			if b.err != nil {
				t.Fatalf("start %s: %v", program, b.err)
			}
			return b.session
		}
	}
	reason := "needs " + strings.Join(b.programs, " or ") + " on the PATH"
	if os.Getenv("KINETRACE_REQUIRE_ALL") == "1" {
		t.Fatal(reason)
	}
	t.Skip(reason)
	return nil
}

// Neither browser can look up a name, so neither reaches beyond this machine. Firefox
// keeps its processes between tabs, since starting one takes longer than most tests.
func startChromium(driver string) (*session, error) {
	args := []string{
		"--headless", "--disable-gpu", "--hide-scrollbars", "--disable-component-update", "--disable-quic", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + filepath.Join(scratch, "chromium"),
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	return startSession(exec.Command(driver, "--port=0"), `successfully on port (\d+)`, object{"goog:chromeOptions": object{"args": args}})
}

func startFirefox(program string) (*session, error) {
	const preferences = `user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.trr.mode", 5);
user_pref("fission.autostart", false);
user_pref("dom.ipc.processCount", 1);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("dom.ipc.keepProcessesAlive.file", 1);
user_pref("dom.ipc.keepProcessesAlive.web", 1);
user_pref("ui.prefersReducedMotion", 1);
`
	profile := filepath.Join(scratch, "firefox")
	if err := os.Mkdir(profile, 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(profile, "user.js"), []byte(preferences), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	cmd.Env = append(os.Environ(), "HOME="+profile)
	return startSession(cmd, `listening on ws://127\.0\.0\.1:(\d+)`, object{})
}

// Browsers log a breach of the page's security policy where the protocol does not report it.
const reportBreaches = `() => addEventListener("securitypolicyviolation", (e) => console.error(e.violatedDirective, e.blockedURI))`

// startSession runs a program, and connects to the port that it announces.
func startSession(cmd *exec.Cmd, announcement string, capabilities object) (*session, error) {
	port, stop, err := launch(cmd, announcement)
	if err != nil {
		return nil, err
	}
	onExit(func() { _ = stop() }) // an interrupted browser need not report success
	s, err := connect("ws://127.0.0.1:" + port + "/session")
	if err != nil {
		return nil, err
	}
	if err := s.call("session.new", object{"capabilities": object{"alwaysMatch": capabilities}}, nil); err != nil {
		return nil, err
	}
	// Chromium outlives its driver, unless the session ends first. The answer may be to hang up.
	onExit(func() { _ = s.call("session.end", object{}, nil) })
	if err := s.call("session.subscribe", object{"events": []string{"log.entryAdded", "network.beforeRequestSent"}}, nil); err != nil {
		return nil, err
	}
	return s, s.call("script.addPreloadScript", object{"functionDeclaration": reportBreaches}, nil)
}

// launch starts a program, and waits for a line of its output. It returns what the
// pattern captures there, and a function that interrupts the program and waits for it.
func launch(cmd *exec.Cmd, pattern string) (captured string, stop func() error, err error) {
	output, err := cmd.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	kill := func() { _ = cmd.Process.Kill() }
	stop = func() error {
		defer time.AfterFunc(patience, kill).Stop()
		_ = cmd.Process.Signal(os.Interrupt)
		return cmd.Wait()
	}
	defer time.AfterFunc(patience, kill).Stop()
	var said strings.Builder
	wanted := regexp.MustCompile(pattern)
	for lines := bufio.NewScanner(output); lines.Scan(); fmt.Fprintln(&said, lines.Text()) {
		if match := wanted.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return match[1], stop, nil
		}
	}
	return "", nil, fmt.Errorf("%s ended early (%w):\n%s", cmd, stop(), &said)
}
