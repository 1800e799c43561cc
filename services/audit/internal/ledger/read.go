package ledger

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/services/audit/internal/store"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	defaultBuckets  = 60
	maxBuckets      = 1500
	// maxStreams bounds one tenant's tails and exports on one replica.
	maxStreams = 64
	// streamRun is how many entries a stream reads at a time.
	streamRun = 1000
	// tailPoll is how soon a tail sees what another replica has stored.
	tailPoll      = 500 * time.Millisecond
	tailHeartbeat = 15 * time.Second
)

// filters is what ListEventsRequest and TailEventsRequest share.
type filters interface {
	GetUserId() string
	GetAgentId() string
	GetSessionId() string
	GetRequestId() string
	GetCapability() string
	GetOutcome() string
	GetType() string
}

func filterOf(r filters) store.Filter {
	return store.NewFilter(map[string]string{
		"userId": r.GetUserId(), "agentId": r.GetAgentId(), "sessionId": r.GetSessionId(), "requestId": r.GetRequestId(),
		"capability": r.GetCapability(), "outcome": r.GetOutcome(), "type": r.GetType(),
	})
}

// ceilMillis keeps a bound's meaning for events, whose times are whole milliseconds.
func ceilMillis(at *timestamppb.Timestamp) int64 {
	return at.AsTime().Add(time.Millisecond - 1).UnixMilli()
}

// List answers a page of events, each decoded from the leaf that the tree covers.
func (l *Ledger) List(ctx context.Context, caller keys.Caller, r *auditv1.ListEventsRequest) (*auditv1.ListEventsResponse, error) {
	if r.GetPageSize() < 0 || r.GetPageSize() > maxPageSize {
		return nil, keys.ErrInvalid.New("pageSize must be from 1 to %d. For more, follow nextPageToken.", maxPageSize)
	}
	before, err := strconv.ParseInt(cmp.Or(r.GetPageToken(), strconv.FormatInt(math.MaxInt64, 10)), 10, 64)
	if err != nil || before <= 0 {
		return nil, keys.ErrInvalid.New("pageToken must be the nextPageToken of an earlier answer.")
	}
	if err := checkTimes("since and until", r.GetSince(), r.GetUntil()); err != nil {
		return nil, err
	}
	filter := filterOf(r)
	if r.GetSince() != nil {
		filter.Since = ceilMillis(r.GetSince())
	}
	if r.GetUntil() != nil {
		filter.Until = ceilMillis(r.GetUntil())
	}
	log, err := l.store.Log(ctx, caller.Tenant)
	if err != nil {
		return nil, err
	}
	entries, next, err := l.store.Search(ctx, log, filter, before, int(cmp.Or(r.GetPageSize(), defaultPageSize)))
	if err != nil {
		return nil, err
	}
	page := &auditv1.ListEventsResponse{Events: make([]*auditv1.Event, len(entries))}
	for i, entry := range entries {
		if page.Events[i], err = entry.Event(); err != nil {
			return nil, err
		}
	}
	if next > 0 {
		page.NextPageToken = strconv.FormatInt(next, 10)
	}
	return page, nil
}

// openStream takes one of the tenant's places, and returns the function that gives it back.
func (l *Ledger) openStream(tenant string) (func(), error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.streams[tenant] >= maxStreams {
		return nil, ErrTooMany.New("The tenant has %d tails and exports open. Close one first.", maxStreams)
	}
	l.streams[tenant]++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.streams[tenant]--
	}, nil
}

// Tail sends matching events as they are stored, until ctx ends or send fails.
func (l *Ledger) Tail(ctx context.Context, caller keys.Caller, r *auditv1.TailEventsRequest, send func(*auditv1.TailEventsResponse) error) error {
	done, err := l.openStream(caller.Tenant)
	if err != nil {
		return err
	}
	defer done()
	log, err := l.store.Log(ctx, caller.Tenant)
	if err != nil {
		return err
	}
	next, filter := log.Size, filterOf(r)
	if r.FromIndex != nil {
		if r.GetFromIndex() > uint64(log.Size) {
			return keys.ErrInvalid.New("fromIndex is past the end of the log, which has %d entries.", log.Size)
		}
		next = int64(r.GetFromIndex())
	}
	var events []*auditv1.Event
	for sent := (time.Time{}); ctx.Err() == nil; {
		if len(events) > 0 || time.Since(sent) >= tailHeartbeat-tailPoll {
			if err := send(&auditv1.TailEventsResponse{Events: events, NextIndex: new(uint64(next))}); err != nil {
				return err
			}
			sent = time.Now()
		}
		if events, next, err = l.follow(ctx, caller.Tenant, filter, next); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// follow reads on from an index. At the log's end it waits a while instead.
func (l *Ledger) follow(ctx context.Context, tenant string, filter store.Filter, from int64) ([]*auditv1.Event, int64, error) {
	l.mu.Lock()
	grown := l.grown
	l.mu.Unlock()
	log, err := l.store.Log(ctx, tenant)
	if err != nil {
		return nil, 0, err
	}
	if from = max(from, log.Pruned); from >= log.Size {
		select {
		case <-grown:
		case <-time.After(tailPoll):
		case <-ctx.Done():
		}
		return nil, from, nil
	}
	entries, next, err := l.store.Entries(ctx, log, from, min(from+streamRun, log.Size))
	if err != nil {
		return nil, 0, err
	}
	var events []*auditv1.Event
	for _, entry := range entries {
		if filter.Matches(entry.Leaf) {
			event, err := entry.Event()
			if err != nil {
				return nil, 0, err
			}
			events = append(events, event)
		}
	}
	return events, next, nil
}

// CountCalls answers from counters that each append keeps up, so its cost does not depend on the number of calls.
func (l *Ledger) CountCalls(ctx context.Context, caller keys.Caller, r *auditv1.CountCallsRequest) (*auditv1.CountCallsResponse, error) {
	width := int64(cmp.Or(r.GetBucketSeconds(), store.Minute))
	if width%store.Minute != 0 {
		return nil, keys.ErrInvalid.New("bucketSeconds must be a multiple of 60.")
	}
	if err := checkTimes("since and until", r.GetSince(), r.GetUntil()); err != nil {
		return nil, err
	}
	until := cmp.Or(r.GetUntil(), timestamppb.Now())
	to := (ceilMillis(until) + 1000*width - 1) / (1000 * width) * width
	from := max(to-defaultBuckets*width, 0)
	if r.GetSince() != nil {
		from = r.GetSince().GetSeconds() / width * width
	}
	if from < 0 || from > to || (to-from)/width > maxBuckets {
		return nil, keys.ErrInvalid.New("since must be after 1970 and before until, by at most %d buckets. Ask for less time or wider buckets.", maxBuckets)
	}
	log, err := l.store.Log(ctx, caller.Tenant)
	if err != nil {
		return nil, err
	}
	counts, err := l.store.Counts(ctx, log, from, to, width)
	if err != nil {
		return nil, err
	}
	answer := &auditv1.CountCallsResponse{}
	for start := from; start < to; start += width {
		answer.Buckets = append(answer.Buckets, &auditv1.CallBucket{Start: &timestamppb.Timestamp{Seconds: start}})
	}
	for _, count := range counts {
		bucket, calls := answer.GetBuckets()[count.Bucket], uint32(min(count.Calls, math.MaxUint32))
		switch count.Outcome {
		case "completed":
			bucket.Completed = calls
		case "business_error":
			bucket.BusinessError = calls
		case "denied":
			bucket.Denied = calls
		case "failed":
			bucket.Failed = calls
		case "unknown":
			bucket.Unknown = calls
		}
	}
	return answer, nil
}
