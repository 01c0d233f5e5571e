package view

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/kinetrace/kinetrace/internal/out/html"
)

// A gate lets in only the user who started the server. Other users of the
// machine lack its token. So do web sites, whose own names it also refuses.
type gate struct {
	token  string
	ticket atomic.Pointer[string] // a path that leads to the page once
}

func newGate() *gate { return &gate{token: rand.Text()} }

func (g *gate) home() string { return "/" + g.token + "/" }

func (g *gate) newTicket() string {
	path := "/" + rand.Text()
	g.ticket.Store(&path)
	return path
}

func (g *gate) takesTicket(path string) bool {
	ticket := g.ticket.Load()
	return ticket != nil && isSecret(path, *ticket) && g.ticket.CompareAndSwap(ticket, nil)
}

func isSecret(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// isLoopback takes any port, since ssh -L can forward another to ours.
func isLoopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return host == "127.0.0.1" || host == "::1" || host == "[::1]" || strings.EqualFold(host, "localhost")
}

// guard passes on the requests that have the token, without it.
func (g *gate) guard(next http.Handler) http.Handler {
	next = http.StripPrefix("/"+g.token, next)
	policy := html.ViewerPolicy() + "; frame-ancestors 'none'"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-store")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		token, _, hasSlash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch {
		case !isLoopback(r.Host):
			http.Error(w, "kinetrace view answers only for 127.0.0.1 and localhost.", http.StatusForbidden)
		case g.takesTicket(r.URL.Path), isSecret(token, g.token) && !hasSlash:
			http.Redirect(w, r, g.home(), http.StatusSeeOther)
		case !isSecret(token, g.token):
			http.Error(w, "Open the address that kinetrace view printed. It is new each time.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
