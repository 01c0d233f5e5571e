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
// start again for diff's second run. So the number is seconds, and the
// total is an estimate that is given only during reading.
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
		for start := time.Now(); ; {
			select {
			case <-quit:
				return
			case <-ctx.Done(): // an analysis may outlast its cancelled call
				return
			case <-time.After(progressInterval):
			}
			notice := p.notice(time.Since(start).Seconds())
			notice.ProgressToken = token
			_ = request.Session.NotifyProgress(ctx, notice) // if the client has gone, the call is cancelled too
		}
	})
	return p
}

func (p *progress) update(doneBytes, totalBytes int64) {
	p.total.Store(totalBytes)
	p.done.Store(doneBytes)
}

func (p *progress) notice(seconds float64) *sdk.ProgressNotificationParams {
	notice := &sdk.ProgressNotificationParams{Progress: seconds, Message: "analysing"}
	switch done, total := p.done.Load(), p.total.Load(); {
	case done == 0:
		notice.Message = "finding the traces"
	case done < total:
		notice.Message = "read " + table.FormatBytes(done) + " of " + table.FormatBytes(total)
		notice.Total = seconds * float64(total) / float64(done)
	}
	return notice
}
