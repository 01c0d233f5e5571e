package source

import (
	"testing"
	"time"
)

func TestATimeInWholeSecondsIsNotTrustedAtFirst(t *testing.T) {
	for _, c := range []struct {
		changed time.Time
		age     time.Duration
		trusted bool
	}{
		{time.Unix(100, 0), 300 * time.Millisecond, false},
		{time.Unix(100, 0), -time.Second, false}, // the server's clock is ahead
		{time.Unix(100, 0), 3 * time.Second, true},
		{time.Unix(100, 7), 300 * time.Millisecond, true},
	} {
		now := c.changed.Add(c.age)
		if trusted := settled(c.changed, now).Equal(settled(c.changed, now.Add(time.Microsecond))); trusted != c.trusted {
			t.Errorf("%+v", c)
		}
	}
}
