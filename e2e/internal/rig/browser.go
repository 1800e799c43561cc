package rig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
)

// Tab is a tab of headless Chromium. Its selectors are CSS, and also look inside open shadow roots.
type Tab struct {
	// Context is for chromedp's own actions.
	Context context.Context
	t       testing.TB
	console buffer
}

// Browser starts Chromium with a new profile, and returns its first tab. It can reach only loopback.
func Browser(t testing.TB, more ...chromedp.ExecAllocatorOption) *Tab {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(Need(t, "chromium", "chromium-browser", "google-chrome")), chromedp.WindowSize(1200, 800),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"))
	allocator, cancel := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	t.Cleanup(cancel)
	return newTab(allocator, t)
}

func newTab(parent context.Context, t testing.TB, options ...chromedp.ContextOption) *Tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(parent, options...)
	tab := &Tab{Context: ctx, t: t}
	if err := chromedp.Do(ctx); err != nil {
		cancel()
		t.Fatalf("open a tab: %v", err)
	}
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err != nil {
				return
			}
			fmt.Fprintf(&tab.console, "%s: %s\n", message.Type, message.Text)
		}
	}()
	t.Cleanup(func() {
		cancel()
		<-done
		if t.Failed() {
			t.Logf("the browser's console:\n%s", tab.Console())
		}
	})
	return tab
}

// NewTab opens an empty tab with the same cookies.
func (tab *Tab) NewTab() *Tab { return newTab(tab.Context, tab.t) }

// Duplicate opens the same address with a copy of the session storage, as "Duplicate tab" does.
func (tab *Tab) Duplicate() *Tab {
	tab.t.Helper()
	opened := chromedp.WaitNewTarget(tab.Context, func(info *target.Info) bool { return info.URL != "" })
	Eval[bool](tab, "Boolean(window.open(location.href))")
	Eventually(tab.t, "the duplicate opens", func() bool { return len(opened) > 0 })
	return newTab(tab.Context, tab.t, chromedp.WithTargetID(<-opened))
}

// Console is what the page has logged, with uncaught errors and violations of its content security policy.
func (tab *Tab) Console() string { return tab.console.String() }

// Do runs chromedp's actions.
func (tab *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	must(tab, chromedp.Steps(steps...))
}

func try[T any](tab *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(tab.Context, Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func must[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	value, err := try(tab, action)
	if err != nil {
		tab.t.Fatal(err)
	}
	return value
}

// Eval returns the value of a JavaScript expression, awaited if it is a promise.
func Eval[T any](tab *Tab, expression string) T {
	tab.t.Helper()
	return must(tab, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Open loads an address.
func (tab *Tab) Open(url string) {
	tab.t.Helper()
	tab.Do(chromedp.Navigate(url))
}

// Front brings the tab into view.
func (tab *Tab) Front() {
	tab.t.Helper()
	tab.Do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, page.BringToFront, cdp.Empty{})
		return err
	}))
}

// Reload loads the page again.
func (tab *Tab) Reload() {
	tab.t.Helper()
	tab.Do(chromedp.Reload())
}

// visible is JavaScript for the list of elements that match and can be seen.
func visible(selector string) string {
	return `(function find(root) {
		const inside = [...root.querySelectorAll("*")].flatMap((each) => each.shadowRoot ? find(each.shadowRoot) : []);
		return [...root.querySelectorAll(` + strconv.Quote(selector) + `), ...inside].filter((each) => each.checkVisibility());
	})(document)`
}

// Text is the text of the visible elements that match, one a line. It is empty during a navigation,
// and until the document is parsed: a busy browser pauses halfway through one.
func (tab *Tab) Text(selector string) string {
	text, _ := try(tab, chromedp.Evaluate[string](`document.readyState === "loading" ? "" : `+visible(selector)+`.map((each) => each.innerText).join("\n")`))
	return text
}

// WaitText waits until a visible element that matches has some text, and want in it. It returns the text.
func (tab *Tab) WaitText(selector, want string) (text string) {
	tab.t.Helper()
	if !await(func() bool { text = tab.Text(selector); return text != "" && strings.Contains(text, want) }) {
		tab.t.Fatalf("%s shows %q, want %q in it", selector, text, want)
	}
	return text
}

// WaitGone waits until nothing visible matches.
func (tab *Tab) WaitGone(selector string) {
	tab.t.Helper()
	tab.WaitTrue(visible(selector) + ".length === 0")
}

// WaitTrue waits until a JavaScript expression is true.
func (tab *Tab) WaitTrue(expression string) {
	tab.t.Helper()
	Eventually(tab.t, expression, func() bool {
		holds, _ := try(tab, chromedp.Evaluate[bool](expression))
		return holds
	})
}

// Click waits for an enabled element that nothing covers, and clicks it with the mouse.
func (tab *Tab) Click(selector string) {
	tab.t.Helper()
	var point []float64
	Eventually(tab.t, selector+" can be clicked", func() bool {
		point, _ = try(tab, chromedp.Evaluate[[]float64](visible(selector)+`.filter((each) => !each.disabled).slice(0, 1).flatMap((each) => {
			each.scrollIntoView({block: "nearest", behavior: "instant"});
			const box = each.getBoundingClientRect(), point = [box.x + box.width / 2, box.y + box.height / 2];
			return each.contains(each.getRootNode().elementFromPoint(...point)) ? point : [];
		})`))
		return len(point) == 2
	})
	tab.Do(chromedp.MouseClickXY(point[0], point[1]))
}

// Disconnect clicks a button of the panel that ends agents, and confirms in the dialog that follows.
func (tab *Tab) Disconnect(selector string) {
	tab.t.Helper()
	tab.Click(selector)
	tab.Click("[part~=confirm-disconnect]")
}

// Type clicks a field and types into it. "\r" is the Enter key.
func (tab *Tab) Type(selector, keys string) {
	tab.t.Helper()
	tab.Click(selector)
	tab.Do(chromedp.KeyEvent(keys))
}

// Emulate sets the size of the window, and its colour scheme: "light" or "dark".
func (tab *Tab) Emulate(width, height int64, scheme string) {
	tab.t.Helper()
	tab.Do(chromedp.EmulateViewport(width, height), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		return err
	}))
}

// Screenshot saves name.png in the folder POSTERN_TEST_SCREENSHOTS, if that is set.
func (tab *Tab) Screenshot(name string) {
	tab.t.Helper()
	if dir := os.Getenv("POSTERN_TEST_SCREENSHOTS"); dir != "" {
		if err := os.WriteFile(filepath.Join(dir, name+".png"), must(tab, chromedp.CaptureScreenshot()), 0o644); err != nil {
			tab.t.Fatal(err)
		}
	}
}
