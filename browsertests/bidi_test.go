package browsertests

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

type object = map[string]any

// A session is a connection to a browser in the W3C's WebDriver BiDi protocol.
// Events are only collected while a command waits for its answer.
type session struct {
	mu     sync.Mutex
	socket *websocket.Conn
	lastID int
	events []message
}

// A message is an answer, which has its command's ID, or else an event.
type message struct {
	ID             int
	Error, Message string
	Result         json.RawMessage
	Method         string
	Params         json.RawMessage
}

func connect(address string) (*session, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	socket, _, err := websocket.Dial(ctx, address, nil)
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(-1) // for screenshots
	return &session{socket: socket}, nil
}

// call sends a command, and decodes its answer into result unless that is nil.
func (s *session) call(method string, params object, result any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	s.lastID++
	if err := wsjson.Write(ctx, s.socket, object{"id": s.lastID, "method": method, "params": params}); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	for {
		var m message
		switch err := wsjson.Read(ctx, s.socket, &m); {
		case err != nil:
			return fmt.Errorf("%s: %w", method, err)
		case m.ID != s.lastID:
			s.events = append(s.events, m)
		case m.Error != "":
			return fmt.Errorf("%s: %s: %s", method, m.Error, m.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(m.Result, result)
		}
	}
}

func (s *session) takeEvents() []message {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := s.events
	s.events = nil
	return events
}
