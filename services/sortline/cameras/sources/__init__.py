"""The sources of frames: HTTP snapshots, RTSP streams and video files."""
