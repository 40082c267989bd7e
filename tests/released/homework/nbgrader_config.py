c = get_config()  # noqa: F821
c.CourseDirectory.course_id = "decoding"
c.ExecutePreprocessor.timeout = 120  # seconds for a cell; the first one imports torch
