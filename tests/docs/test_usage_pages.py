"""The examples of the README, and of every page that is in no other group."""

from docs.runner import check_page, for_each_page


@for_each_page("usage")
def test_examples_print_what_the_page_says(page, request):
    check_page(page, request)
