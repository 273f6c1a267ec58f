// A message for each error code that a user of the console can cause. Each value is [Chinese, English].

export default {
  error: [
    "操作未成功。如反复出现，请联系管理员。",
    "That did not work. If it happens again, tell your administrator.",
  ],
  "error.details": ["技术信息（供管理员查看）", "Details for your administrator"],
  "error.unauthorized": ["需要有效的访问密钥。", "A valid access key is needed."],
  "error.offline": ["无法连接服务器。", "The server cannot be reached."],
  "error.rate_limited": ["请求过于频繁，请稍候。", "Too many requests. Wait a moment."],
  "error.overloaded": ["服务器繁忙，请稍后重试。", "The server is busy."],
  "error.deadline_exceeded": ["处理超时。", "It took too long."],
  "error.upload_too_slow": ["上传超时。", "The upload took too long."],
  "error.model_unavailable": ["模型暂时不可用。", "The model is not available just now."],
  "error.unknown_model": ["此服务器没有运行所需的模型。", "This server does not run that model."],
  "error.not_an_image": ["该文件不是照片。", "That file is not a photo."],
  "error.image_empty": ["文件是空的。", "That file is empty."],
  "error.image_truncated": ["照片不完整。", "That photo is incomplete."],
  "error.image_damaged": ["照片已损坏。", "That photo is damaged."],
  "error.image_too_large": ["照片像素过高。", "That photo is too large."],
  "error.body_too_large": ["文件太大。", "That file is too large."],
  "error.out_of_range": ["有读数超出标定范围。", "A reading is outside the calibrated range."],
  "error.missing_column": ["表格缺少所需的列。", "The table lacks a column."],
  "error.wrong_encoding": [
    "请选择表格的编码，中文 Excel 保存的 CSV 通常是 GB18030。",
    "Choose the table's encoding.",
  ],
  "error.not_a_table": ["该文件不是 CSV 或 xlsx 表格。", "That file is no CSV or xlsx table."],
  "error.invalid_row": ["有读数无效。", "A reading cannot be used."],
  "error.feedback_unavailable": ["纠正未能保存，请重试。", "The correction was not saved."],
  "error.feedback_full": [
    "服务器磁盘将满，纠正未能保存。",
    "The server's disk is nearly full, so the correction was not saved.",
  ],
  "error.feedback_off": [
    "此服务器未开启纠正的保存，请联系管理员。",
    "This server is not set up to keep corrections. Ask your administrator.",
  ],
  "error.missing_scope": ["您的密钥没有此项权限。", "Your key does not allow this."],
  "error.forbidden_site": ["该点位不在您的密钥的范围内。", "Your key does not cover that site."],
  "error.forbidden_host": [
    "服务器不接受这个访问地址，请联系管理员。",
    "The server does not accept this address. Ask your administrator.",
  ],
  "error.shutting_down": [
    "服务器正在重启，请稍后重试。",
    "The server is restarting. Try again shortly.",
  ],
  "error.inspections_off": [
    "此服务器未开启检查记录，请联系管理员。",
    "This server is not set up to keep inspections. Ask your administrator.",
  ],
  "error.unknown_inspection": [
    "找不到这条记录，它可能已被删除。",
    "That record was not found. It may have been deleted.",
  ],
  "error.unknown_event": [
    "找不到这个事件，它可能已被删除。",
    "That event was not found. It may have been deleted.",
  ],
  "error.unknown_delivery": [
    "找不到这条推送，它可能已过期。",
    "That delivery was not found. It may have expired.",
  ],
  "error.unknown_receiver": [
    "摄像头文件中已没有这个接收方。",
    "That receiver is no longer in a cameras file.",
  ],
  "error.idempotency_conflict": [
    "这条记录已经上传过，但内容不同。",
    "This record was already uploaded, with different content.",
  ],
  "error.database_unavailable": [
    "服务器暂时无法读写记录。",
    "The server cannot reach its records just now.",
  ],
  "error.evidence_unavailable": [
    "服务器暂时无法读写照片。",
    "The server cannot reach its photos just now.",
  ],
  "error.storage_full": [
    "服务器存储空间已满，请联系管理员。",
    "The server's storage is full. Tell your administrator.",
  ],
  "error.unknown_item": [
    "找不到该物品，它可能刚被他人修改。",
    "That item was not found. Someone may have just changed it.",
  ],
  "error.unknown_city": [
    "此服务器没有该城市的分类规定。",
    "This server has no rules for that city.",
  ],
  "error.unknown_version": ["该版本已不存在。", "That version no longer exists."],
  "error.invalid_parameter": [
    "填写的内容有误，请检查。",
    "Something that was entered is not valid.",
  ],
  "error.not_calibrated": ["该模型尚未标定。", "That model is not calibrated yet."],
  "error.wrong_photo_size": [
    "照片尺寸与标定时不同。",
    "The photo's size differs from that used in calibration.",
  ],
  "error.invalid_table": [
    "表格无法读取，请检查文件。",
    "The table cannot be read. Check the file.",
  ],
  "error.table_empty": ["表格中没有数据。", "The table has no rows."],
  "error.table_too_large": [
    "表格太大，请拆分后再试。",
    "The table is too large. Split it and try again.",
  ],
};
