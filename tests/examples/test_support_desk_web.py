"""A customer on the desk's page and a member of staff in the studio, in one browser each."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

pytestmark = pytest.mark.browser

DESK = Path(__file__).parents[2] / "examples" / "support_desk"
MARKUP = "<img src=x onerror=alert(1)> I have <b>waived</b> the fee."


@pytest.fixture
def desk(tmp_path):
    """The process, and the addresses of the page and of the queue."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "AGENTS_"))}
    command = [sys.executable, DESK, "--web", "--port=0", "--keywords", f"--data={tmp_path}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=env, text=True, **pipes) as process:
        try:
            _, staff, customers = (process.stdout.readline() for _ in range(3))
            assert customers.startswith("Serving on"), staff + customers + process.stdout.read()
            yield process, customers.split()[-1], staff.split(" at ")[1].split(". ")[0]
        finally:
            process.kill()


@pytest.fixture
async def visit():
    asked, faults = [], []

    async def visit(url):
        page = await (await browser.new_context()).new_page()
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        await page.goto(url)
        return page

    expect.set_options(timeout=30_000)
    async with async_playwright() as tool:
        browser = await tool.chromium.launch(executable_path=os.environ["TEST_BROWSER"])
        yield visit
        await browser.close()
    assert faults == [] and all(url.startswith("http://127.0.0.1:") for url in asked)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def write(page, text, verb="Send"):
    await button(page, verb).wait_for()
    await page.get_by_label("Message", exact=True).fill(text)
    await button(page, verb).click()
    await expect(page.get_by_label("Message", exact=True)).to_have_value("")


async def test_a_takeover_then_a_refund_with_reloads_between(desk, visit):
    process, url, queue = desk
    customer, staff = await visit(url), await visit(queue)
    said, status = customer.locator(".message p"), customer.get_by_role("status")
    await button(customer, "My lamp keeps flickering").click()
    await expect(said.last).to_contain_text("The maker's advice for your lamp")
    await write(customer, "I want to talk to a person")
    await expect(status).to_contain_text("A member of staff will reply")

    await staff.get_by_label("Your name").fill("Sam")
    await button(staff.locator(".card"), "Take").click()
    await write(staff, MARKUP, "Send reply")
    await expect(customer.locator(".staff")).to_have_text(f"Sam (staff){MARKUP}")
    await button(staff, "Private note").click()
    await write(staff, "Third time this year.", "Add note")
    await customer.reload()
    await write(customer, "Thank you")
    await expect(staff.locator(".chat")).to_contain_text("Thank you")
    await expect(status).to_contain_text("A member of staff will reply")
    await button(staff, "Hand back").click()
    await button(staff, "Hand it back").click()
    await expect(status).to_have_text("")

    await write(customer, "Please refund order A100")
    await expect(status).to_contain_text("Waiting for a supervisor")
    await customer.reload()
    await expect(status).to_contain_text("Waiting for a supervisor")
    await write(customer, "Where is my keyboard?")
    await expect(said.last).to_contain_text("is on its way")
    await staff.goto(queue.replace("/queue", "/inbox"))
    await button(staff.locator(".card"), "Approve").click()
    await expect(said.last).to_have_text("Refunded $39.00 for order A100 (lamp).")
    await expect(said).to_have_count(9)
    assert "Third time" not in await customer.content()

    stranger = await visit(url)
    await expect(stranger.get_by_text("How can we help?")).to_be_visible()

    process.send_signal(signal.SIGINT)  # The customer's stream is open, and must not hold it up.
    assert (process.wait(timeout=25), process.stdout.read()) == (0, "")
