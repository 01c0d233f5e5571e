package view

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/simulate"
)

// A client asks a server that lasts as long as its test.
type client struct {
	testing.TB
	*Server
	stop func()
}

func serve(tb testing.TB, request Request) client {
	tb.Helper()
	return serveFor(tb, engine.Caller{}, request)
}

func serveFor(tb testing.TB, caller engine.Caller, request Request) client {
	tb.Helper()
	if request.Budget == 0 {
		request.Budget = 4e9
	}
	ctx, cancel := context.WithCancel(context.Background())
	s, err := Listen(ctx, engine.New(engine.Config{CacheBytes: request.Budget}), caller, request)
	if err != nil {
		tb.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- s.Serve(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			tb.Errorf("Serve: %v", err)
		}
		s.Close()
	})
	tb.Cleanup(stop)
	return client{tb, s, stop}
}

func of(paths ...string) Request { return Request{Input: engine.Input{Paths: paths}} }

// get follows no redirect. An empty host is that of the address.
func (c client) get(address, host string) (status int, header http.Header, body string) {
	c.Helper()
	request, err := http.NewRequestWithContext(c.Context(), http.MethodGet, address, nil)
	if err != nil {
		c.Fatal(err)
	}
	request.Host = host
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		c.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		c.Fatal(err)
	}
	return response.StatusCode, response.Header, string(text)
}

// text returns an answer as it is sent. Parameters are names and values in turn.
func (c client) text(question string, parameters ...any) string {
	c.Helper()
	values := url.Values{}
	for i := 0; i < len(parameters); i += 2 {
		values.Set(parameters[i].(string), fmt.Sprint(parameters[i+1]))
	}
	_, _, body := c.get(c.URL()+question+"?"+values.Encode(), "")
	return body
}

func ask[T any](c client, question string, parameters ...any) (answer T) {
	c.Helper()
	body := c.text(question, parameters...)
	if err := json.Unmarshal([]byte(body), &answer); err != nil || strings.HasPrefix(body, `{"error"`) {
		c.Fatalf("%s %v: %.300s: %v", question, parameters, body, err)
	}
	return answer
}

// first returns the matches of a "text" or a "target" in a trace, from its start.
func (c client) first(trace int, by, wanted string) foundData {
	c.Helper()
	return ask[foundData](c, "find", "trace", trace, by, wanted, "time", -largest, "row", 0, "position", 0)
}

func writeJob(tb testing.TB, config simulate.Config) string {
	tb.Helper()
	job, err := simulate.Run(config)
	if err != nil {
		tb.Fatal(err)
	}
	folder := tb.TempDir()
	for rank := range job.Ranks {
		var text strings.Builder
		if err := job.WriteRank(&text, rank); err != nil {
			tb.Fatal(err)
		}
		write(tb, filepath.Join(folder, simulate.FileName(rank)), text.String())
	}
	return folder
}

func write(tb testing.TB, path, text string) string {
	tb.Helper()
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		tb.Fatal(err)
	}
	return path
}

// oneKernel has times and an id that no float can hold.
const oneKernel = `{"traceEvents":[
{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":1,"tid":1,"ts":1700000000000000.001,"dur":2,"args":{"correlation":5}},
{"ph":"X","cat":"kernel","name":"k\u001b[2J","pid":0,"tid":7,"ts":1700000000000010.004,"dur":1.003,"args":{"correlation":5,"device":0,"stream":7,"graph node id":18446744073709551557}}]}`

func serveOneKernel(t *testing.T) client {
	return serve(t, of(write(t, filepath.Join(t.TempDir(), "t.json"), oneKernel)))
}

func TestOnlyItsUserIsServed(t *testing.T) {
	c := serveOneKernel(t)
	root, _, _ := strings.Cut(c.URL(), c.gate.home())
	ticket := c.OneTimeURL()
	for _, test := range []struct {
		address, host string
		want          int
	}{
		{c.URL(), "", http.StatusOK},
		{c.URL(), "localhost:9999", http.StatusOK}, // through ssh -L
		{c.URL(), "[::1]:9999", http.StatusOK},
		{strings.TrimSuffix(c.URL(), "/"), "", http.StatusSeeOther},
		{c.URL(), "example.invalid", http.StatusForbidden},
		{c.URL() + "page", "127.0.0.1.example.invalid", http.StatusForbidden},
		{root + "/", "", http.StatusForbidden},
		{root + "/page", "", http.StatusForbidden},
		{root + "/" + strings.ToLower(c.gate.token) + "/page", "", http.StatusForbidden},
		{c.URL() + "t.json", "", http.StatusNotFound},
		{ticket, "", http.StatusSeeOther},
		{ticket, "", http.StatusForbidden},
	} {
		status, header, body := c.get(test.address, test.host)
		if status != test.want || header.Get("Referrer-Policy") != "no-referrer" || !strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s for host %q: status %d, want %d; headers %v", test.address, test.host, status, test.want, header)
		}
		if status == http.StatusForbidden && strings.Contains(body+fmt.Sprint(header), c.gate.token) {
			t.Errorf("%s: a refusal gives the token away", test.address)
		}
	}
	if !strings.HasPrefix(root, "http://127.0.0.1:") || serveOneKernel(t).gate.token == c.gate.token {
		t.Errorf("it listens at %s, or its token repeats", root)
	}
}

func TestDigitsAreKept(t *testing.T) {
	c := serveOneKernel(t)
	spot := c.first(0, "text", "[2J").Next
	d := ask[detailsData](c, "details", "trace", 0, "row", spot[0], "position", spot[1])
	if args := fmt.Sprint(d.Args); spot[2] != 10_003 || spot[3] != 1003 || !strings.Contains(args, "ts 1700000000000010.004 µs") || !strings.Contains(args, "18446744073709551557") {
		t.Errorf("spot %v, args %s", spot, args)
	}
	if strings.Contains(d.Name+d.Short, "\x1b") {
		t.Errorf("%q has a control character", d.Name)
	}
}

func TestBadQuestionsGetReasons(t *testing.T) {
	c := serveOneKernel(t)
	for question, want := range map[string]string{
		"head?trace=1": "no trace 1", "head?trace=x": "not an integer", "details?trace=0&row=0&position=99": "no such slice",
		"bars?trace=0&rows=-1&from=0&to=9&grain=1": "no row -1", "bars?trace=0&rows=0&from=0&to=99999999999999999&grain=1": "within range",
		"find?trace=0&text=/(/": "missing closing )", "target?target=0": "do not have", "predict?change=class:gemm=0.5": "matches nothing", "predict?change=x": "x",
	} {
		if _, _, body := c.get(c.URL()+question, ""); !strings.HasPrefix(body, `{"error"`) || !strings.Contains(body, want) {
			t.Errorf("%s: %s, want an error with %q", question, body, want)
		}
	}
}

func TestUnreadableJobEndsTheServer(t *testing.T) {
	s, err := Listen(t.Context(), engine.New(engine.Config{}), engine.Caller{}, of(write(t, filepath.Join(t.TempDir(), "t.json"), "no trace")))
	if err == nil {
		defer s.Close()
		err = s.Serve(t.Context())
	}
	if err == nil || !strings.Contains(err.Error(), "t.json") {
		t.Errorf("got %v", err)
	}
}

func TestRanksLoadOnDemand(t *testing.T) {
	folder := t.TempDir()
	for rank := range 2 {
		write(t, filepath.Join(folder, fmt.Sprintf("rank%d.json", rank)), strings.Replace(oneKernel, "{", fmt.Sprintf(`{"distributedInfo":{"rank":%d},`, rank), 1))
	}
	request := of(folder)
	request.Budget = 1
	c := serveFor(t, engine.Caller{Cores: 1}, request) // each worker keeps the last trace that it read
	c.text("page", "whole", 1)
	for _, trace := range []int{0, 1, 0} {
		if found := c.first(trace, "text", "cuda"); found.Count != 1 {
			t.Errorf("trace %d: %+v", trace, found)
		}
	}
	// Rank 1 has had to make room, so the change is seen.
	write(t, filepath.Join(folder, "rank1.json"), strings.Replace(oneKernel, "1.003", "2.003", 1))
	if answer := c.text("head", "trace", 1); !strings.Contains(answer, "has changed") {
		t.Errorf("after the file was replaced: %s", answer)
	}
}
