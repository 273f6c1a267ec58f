import asyncio

from sortline.cameras import frame_limiter


def test_frame_limiter_blocks_at_limit_until_release_or_expiry(monkeypatch):
    monkeypatch.setattr(frame_limiter, "MAX_DECODED_FRAMES", 1)

    async def check_limiter():
        limiter = frame_limiter.FrameLimiter()
        release_permit = await limiter.acquire_permit()
        monkeypatch.setattr(frame_limiter, "MAX_HOLD_SECONDS", 0.05)
        second, third = (asyncio.create_task(limiter.acquire_permit()) for _ in range(2))
        await asyncio.sleep(0)
        assert not second.done()
        release_permit()
        release_permit()
        await asyncio.sleep(0)
        assert second.done() and not third.done()
        await asyncio.wait_for(third, 30)

    asyncio.run(check_limiter())
