package mcp

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kinetrace/kinetrace/internal/base/table"
)

const progressInterval = 500 * time.Millisecond

// progress tells a client that asked for it how a call is going. The protocol's
// number must rise each time, whereas bytes stand still during a replay and
// start again for diff's second run. So the number is seconds, with no total.
type progress struct {
	done, total atomic.Int64
	stop        func() // returns once nothing more will be sent
}

func startProgress(ctx context.Context, request *sdk.CallToolRequest) *progress {
	p := &progress{stop: func() {}}
	token := request.Params.GetProgressToken()
	if token == nil {
		return p
	}
	var sending sync.WaitGroup
	quit := make(chan struct{})
	p.stop = func() {
		close(quit)
		sending.Wait()
	}
	sending.Go(func() {
		for elapsed := time.Duration(0); ; elapsed += progressInterval {
			// If the client has gone, the call is cancelled too.
			_ = request.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: elapsed.Seconds(), Message: p.message()})
			select {
			case <-quit:
				return
			case <-time.After(progressInterval):
			}
		}
	})
	return p
}

func (p *progress) update(doneBytes, totalBytes int64) {
	p.total.Store(totalBytes)
	p.done.Store(doneBytes)
}

func (p *progress) message() string {
	switch done, total := p.done.Load(), p.total.Load(); {
	case total == 0:
		return "finding the traces"
	case done < total:
		return "read " + table.FormatBytes(done) + " of " + table.FormatBytes(total)
	}
	return "analysing"
}
