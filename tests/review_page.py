"""Driving the review page."""

from playwright.sync_api import expect


def wait_for(page, trace_id):
    expect(page.locator("h1 bdi")).to_have_text(trace_id)
    expect(page.locator("#layout")).to_have_js_property("inert", False)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
