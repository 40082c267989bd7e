"""From a folder of lesson sources to notebooks, homework, marks and a website."""
