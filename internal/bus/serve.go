package bus

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"
)

// Serve has so many workers answer the messages that a subscription puts in a channel, until ctx ends.
// It then unsubscribes and waits for them. What they have not taken stays in the channel.
func Serve(ctx context.Context, subscription *nats.Subscription, messages <-chan *nats.Msg, workers int, answer func(context.Context, *nats.Msg)) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for {
				select {
				case message := <-messages:
					answer(ctx, message)
				case <-ctx.Done():
					return
				}
			}
		})
	}
	<-ctx.Done()
	_ = subscription.Unsubscribe() // fails only on a closed connection
	running.Wait()
}
